/* Assertions. Unlike Check's own they cost no system call when they hold, work on any thread that run_threads
 * started, and show the library's message when they fail. */
#ifndef TESTS_SUPPORT_EXPECT_H
#define TESTS_SUPPORT_EXPECT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "clpool.h"

/* This thread's error record: the last argument of calls inside OK and GIVES. */
extern _Thread_local clpool_error last_error;
#define ERR (&last_error)

#define SITE(text) __FILE__ ":" CLPOOL_LINE_(__LINE__) ": " text

#define EXPECT(condition) ((condition) ? (void)0 : fail_at(SITE(#condition), "is false"))
#define EXPECT_EQ(actual, expected) expect_between(SITE(#actual), (uint64_t)(actual), (uint64_t)(expected), 0)
#define EXPECT_WITHIN(actual, least, slack) expect_between(SITE(#actual), actual, least, slack)
#define EXPECT_BYTES(actual, expected, bytes) expect_bytes(SITE(#actual), actual, expected, bytes)
#define EXPECT_TEXT(actual, expected) expect_text(SITE(#actual), actual, expected)
#define EXPECT_CONTAINS(text, part) expect_contains(SITE(#text), text, part)

#define OK(call) expect_status(SITE(#call), (call), CLPOOL_OK)
#define CL_OK(call) EXPECT_EQ(call, 0)

/* The call returns `status`, and fills the error record with that status and a message. */
#define GIVES(status, call) expect_status(SITE(#call), (forget_error(), (call)), status)

/* What the last message must say, and which argument it must blame. */
#define MENTIONS(part) expect_contains(SITE("the message"), last_error.message, part)
#define BLAMES(index, name) (EXPECT_EQ(last_error.argument, index), MENTIONS(name))

/* Says which row of a table the test has reached, for the message of a failure. */
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Runs `body(index, shared)` on `count` threads, joins them, and reports the first failure among them. */
void run_threads(unsigned count, void (*body)(unsigned index, void *shared), void *shared);

void expect_begin(void);
void forget_error(void);
_Noreturn void fail_at(const char *site, const char *format, ...) __attribute__((format(printf, 2, 3)));
void expect_between(const char *site, uint64_t actual, uint64_t least, uint64_t slack);
void expect_bytes(const char *site, const void *actual, const void *expected, size_t bytes);
void expect_text(const char *site, const char *actual, const char *expected);
void expect_contains(const char *site, const char *text, const char *part);
void expect_status(const char *site, clpool_status actual, clpool_status expected);

#endif
