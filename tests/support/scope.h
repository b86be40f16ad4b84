/* What a test makes lives until the test ends. Then gates open, pools are validated and closed, handles are
 * released and host memory is freed, in that order; the leak check follows. */
#ifndef TESTS_SUPPORT_SCOPE_H
#define TESTS_SUPPORT_SCOPE_H

#include <stddef.h>

typedef enum scope_stage { SCOPE_UNBLOCK, SCOPE_CLOSE, SCOPE_RELEASE, SCOPE_FREE, SCOPE_STAGES } scope_stage;

void scope_defer(scope_stage stage, void (*action)(void *item), void *item);

/* Zeroed host memory. */
void *scratch(size_t bytes);

/* Formats a string in scratch memory. */
char *text_of(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Releases the handle when the test ends, which is harmless if the test has done so already. Returns it. */
void *keep(void *handle);

/* Records a fault that a deferred action found. The test fails once everything has been cleared up. */
void scope_complain(const char *subject, const char *complaint);

void scope_end(void);

/* As scope_end, with no verdict. */
void scope_abandon(void);

#endif
