/* The timing log carries the device's times from the engine to the thread that writes the trace, so that the
 * engine never waits for a file. It is bounded, and counts what it has had to drop. */
#ifndef LIB_EXEC_TIMING_LOG_H
#define LIB_EXEC_TIMING_LOG_H

#include "lib/base/event_count.h"
#include "lib/base/scratch.h"
#include "lib/device/event.h"

enum { NODE_NAME_BYTES = 96, MOST_STREAMS = 1024 };

/* These are the bytes that a trace shows as counters. */
struct memory_levels {
    uint64_t live, cached, staging, rings, spilled;
};

/* Any stream takes any command. Its role follows from what it holds now, and says which limit it counts
 * against. A trace gives each stream a lane for the commands of each role. */
enum stream_role { ROLE_UPLOAD, ROLE_COMPUTE, ROLE_DOWNLOAD, ROLES };

struct timing {
    struct timing *next;
    const char *kind; /* This is a constant, or null if the entry has only its levels. */
    enum stream_role role;
    uint32_t stream;
    uint64_t bytes;
    uint64_t issued_at, logged_at; /* These are on the host's clock. */
    struct event_times times;
    struct memory_levels levels;
    char name[NODE_NAME_BYTES]; /* This may be empty. */
};

struct timing_log {
    struct scratch *scratch;
    struct event_count filled; /* This is signalled when there is a batch to write, and at the close. */
    struct spin lock;          /* This guards the rest. */
    struct timing *first, **end;
    uint64_t count, dropped;
    bool is_closed;
};

void timing_log_init(struct timing_log *log, struct scratch *scratch);

/* Copies the entry, unless the log is closed or full. */
void timing_log_add(struct timing_log *log, const struct timing *entry);

/* Takes all entries, oldest first, for scratch_give. Returns false if no more will come. */
bool timing_log_take(struct timing_log *log, struct timing **entries);

/* Returns the number of entries that were dropped. */
uint64_t timing_log_close(struct timing_log *log);

#endif
