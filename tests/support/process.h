/* The world around the library: environment variables, files, stderr and fresh processes. */
#ifndef TESTS_SUPPORT_PROCESS_H
#define TESTS_SUPPORT_PROCESS_H

#include <stddef.h>

/* Sets a variable, or with null removes it, until the test ends. */
void set_variable(const char *name, const char *value);

/* A path in the run's temporary folder, or in a new folder within it. */
const char *temp_path(const char *name);
const char *fresh_path(const char *name);

/* Both make the folders on the way. */
void write_bytes(const char *path, const void *data, size_t bytes);
void write_file(const char *path, const char *text);

char *read_file(const char *path);

/* Collects what is written to stderr between the two calls. */
void capture_stderr(void);
char *captured_stderr(void);

/* Runs a PROGRAM in a fresh process with this one's environment, expects exit code 0, and returns its output.
 */
char *run_program(const char *name);

#endif
