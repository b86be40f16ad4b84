/* A private folder, so that a test neither reads nor fills the user's program cache. */
#ifndef TESTS_LAYER_SCRATCH_H
#define TESTS_LAYER_SCRATCH_H

/* Makes the folder on first use, for this process and its children; it goes when this process exits. */
const char *scratch_folder(void);

void scratch_empty(void);

#endif
