/* A record of every live OpenCL object and host block, and the limit on device memory. A record is made after
 * the driver creates the object and dropped before the driver frees it, so a reused address never meets an
 * old record. */
#include "tests/layer/internal.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

struct mapping {
    int count;
    bool unmap_failed;
    void *address;
    cl_command_queue queue; /* the layer's own reference */
};

struct record {
    void *object;
    enum layer_kind kind;
    int references;
    cl_int failure; /* of an event; the rest is for memory */
    uint64_t bytes;
    bool committed;
    struct mapping mapping;
    uintptr_t wrapped_begin, wrapped_end;
};

static bool tracking = true;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards all below */
static void *records;
static struct layer_tally tallies[LAYER_KIND_COUNT];
static uint64_t memory_limit, memory_in_use;
static enum layer_refusal memory_refusal;

static int record_compare(const void *left, const void *right) {
    uintptr_t first = (uintptr_t)((const struct record *)left)->object;
    uintptr_t second = (uintptr_t)((const struct record *)right)->object;
    return (first > second) - (first < second);
}

static struct record *record_find(enum layer_kind kind, void *object) {
    struct record **found = tfind(&(struct record){.object = object}, &records, record_compare);
    return found && (*found)->kind == kind ? *found : NULL;
}

static struct record *record_add(enum layer_kind kind, void *object) {
    struct record *record = record_alloc(sizeof *record);
    *record = (struct record){.object = object, .kind = kind, .references = 1};
    if (!tsearch(record, &records, record_compare))
        abort();
    struct layer_tally *tally = &tallies[kind];
    tally->created++;
    if (++tally->live > tally->peak)
        tally->peak = tally->live;
    return record;
}

static void record_remove(struct record *record) {
    tallies[record->kind].live--;
    if (record->committed)
        memory_in_use -= record->bytes;
    tdelete(record, &records, record_compare);
    free(record);
}

/* Takes the lock and finds the record, unless nothing is tracked. Pair it with record_unlock. */
static struct record *record_lock(enum layer_kind kind, void *object) {
    if (!tracking)
        return NULL;
    pthread_mutex_lock(&lock);
    return record_find(kind, object);
}

static void record_unlock(void) {
    if (tracking)
        pthread_mutex_unlock(&lock);
}

void object_add(enum layer_kind kind, void *object) {
    if (!object || !tracking)
        return;
    pthread_mutex_lock(&lock);
    record_add(kind, object);
    pthread_mutex_unlock(&lock);
}

void object_retain(enum layer_kind kind, void *object) {
    struct record *record = record_lock(kind, object);
    if (record) {
        record->references++;
        tallies[kind].retained++;
    } else if (tracking) {
        violation("a dead %s was retained", layer_kind_name(kind));
    }
    record_unlock();
}

/* Drivers keep mapped memory alive, which LSan would report after an unmap that the layer itself refused. */
static void mapping_abandon(cl_mem memory, struct mapping mapping) {
    if (!mapping.unmap_failed)
        violation("memory was released while mapped");
    real()->clEnqueueUnmapMemObject(mapping.queue, memory, mapping.address, 0, NULL, NULL);
    real()->clFinish(mapping.queue);
    real()->clReleaseCommandQueue(mapping.queue);
}

int object_release(enum layer_kind kind, void *object) {
    if (!tracking)
        return 0;
    struct record *record = record_lock(kind, object);
    int left = record ? --record->references : -1;
    struct mapping mapping = {0};
    tallies[kind].released++;
    if (left == 0) {
        mapping = record->mapping;
        record_remove(record);
    }
    record_unlock();
    if (left == 0 && kind != LAYER_HOST_BLOCK)
        history_forget(object);
    if (left < 0)
        violation("a dead %s was released", layer_kind_name(kind));
    if (mapping.count > 0)
        mapping_abandon(object, mapping);
    return left;
}

bool objects_are_tracked(void) {
    return tracking;
}

bool object_is_live(enum layer_kind kind, void *object) {
    bool live = record_lock(kind, object) != NULL;
    record_unlock();
    return live;
}

bool object_check(enum layer_kind kind, void *object, enum layer_function user) {
    bool live = !tracking || object_is_live(kind, object);
    if (!live)
        violation("%s was given a dead %s", layer_function_name(user), layer_kind_name(kind));
    return live;
}

static bool room_for(uint64_t bytes) {
    return memory_limit == 0 || tells_free_memory() || bytes == 0 || memory_in_use + bytes <= memory_limit;
}

static bool record_commit(struct record *record) {
    if (!record->committed && room_for(record->bytes)) {
        record->committed = true;
        memory_in_use += record->bytes;
    }
    return record->committed;
}

bool memory_add(cl_mem memory, uint64_t bytes) {
    if (!tracking)
        return true;
    pthread_mutex_lock(&lock);
    bool eager = memory_refusal == LAYER_AT_CREATION;
    bool accepted = !eager || room_for(bytes);
    if (accepted) {
        struct record *record = record_add(LAYER_MEMORY, memory);
        record->bytes = bytes;
        if (eager)
            record_commit(record);
    }
    pthread_mutex_unlock(&lock);
    return accepted;
}

bool memory_commit(cl_mem memory, enum layer_refusal *refusal) {
    struct record *record = record_lock(LAYER_MEMORY, memory);
    bool committed = !record || record_commit(record);
    if (!committed)
        *refusal = memory_refusal;
    record_unlock();
    return committed;
}

void memory_note_wrapped(cl_mem memory, const void *address, size_t bytes) {
    struct record *record = record_lock(LAYER_MEMORY, memory);
    if (record) {
        record->wrapped_begin = (uintptr_t)address;
        record->wrapped_end = (uintptr_t)address + bytes;
    }
    record_unlock();
}

struct search {
    uintptr_t address;
    uintptr_t wrapped_end; /* This is 0 until a wrapper is found. */
};

static void search_record(const void *node, VISIT visit, void *argument) {
    (void)visit;
    const struct record *record = *(struct record *const *)node;
    struct search *search = argument;
    if (record->wrapped_begin <= search->address && search->address < record->wrapped_end)
        search->wrapped_end = record->wrapped_end;
}

uintptr_t memory_wrapped_end(const void *address) {
    struct search search = {.address = (uintptr_t)address};
    pthread_mutex_lock(&lock);
    twalk_r(records, search_record, &search);
    pthread_mutex_unlock(&lock);
    return search.wrapped_end;
}

bool layer_is_wrapped(const void *address) {
    return memory_wrapped_end(address) != 0;
}

void memory_note_map(cl_mem memory, cl_command_queue queue, void *address) {
    struct record *record = record_lock(LAYER_MEMORY, memory);
    bool first = record && record->mapping.count++ == 0;
    if (first)
        record->mapping = (struct mapping){.count = 1, .address = address, .queue = queue};
    record_unlock();
    if (first)
        real()->clRetainCommandQueue(queue);
}

void memory_note_unmap(cl_mem memory, bool failed) {
    struct record *record = record_lock(LAYER_MEMORY, memory);
    cl_command_queue unneeded = NULL;
    if (record && failed)
        record->mapping.unmap_failed = true;
    else if (record && --record->mapping.count == 0)
        unneeded = record->mapping.queue;
    record_unlock();
    if (unneeded)
        real()->clReleaseCommandQueue(unneeded);
}

void event_mark_failed(cl_event event, cl_int failure) {
    struct record *record = record_lock(LAYER_EVENT, event);
    if (record)
        record->failure = failure;
    record_unlock();
}

cl_int event_failure(cl_event event) {
    struct record *record = record_lock(LAYER_EVENT, event);
    cl_int failure = record ? record->failure : CL_COMPLETE;
    record_unlock();
    return failure ? failure : history_event_failure(event);
}

void tallies_restart(void) {
    pthread_mutex_lock(&lock);
    for (struct layer_tally *tally = tallies; tally < tallies + LAYER_KIND_COUNT; tally++)
        *tally = (struct layer_tally){.created = tally->live, .live = tally->live, .peak = tally->live};
    pthread_mutex_unlock(&lock);
}

struct layer_tally layer_tally(enum layer_kind kind) {
    pthread_mutex_lock(&lock);
    struct layer_tally tally = tallies[kind];
    pthread_mutex_unlock(&lock);
    return tally;
}

const char *layer_kind_name(enum layer_kind kind) {
    static const char *const names[] = {"context", "queue",  "memory object", "sampler",
                                        "program", "kernel", "event",         "host block"};
    return names[kind];
}

void layer_stop_tracking(void) {
    tracking = false;
}

void layer_limit_memory(uint64_t bytes, enum layer_refusal refusal) {
    pthread_mutex_lock(&lock);
    memory_limit = bytes;
    memory_refusal = refusal;
    pthread_mutex_unlock(&lock);
}

uint64_t memory_free(void) {
    pthread_mutex_lock(&lock);
    uint64_t limit = memory_limit ? memory_limit : UINT64_MAX;
    uint64_t bytes = limit > memory_in_use ? limit - memory_in_use : 0;
    pthread_mutex_unlock(&lock);
    return bytes;
}

uint64_t layer_memory_in_use(void) {
    pthread_mutex_lock(&lock);
    uint64_t bytes = memory_in_use;
    pthread_mutex_unlock(&lock);
    return bytes;
}
