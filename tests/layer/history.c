/* Which commands come before which, kept as vector clocks while the layer poses as another driver. A command
 * comes after the earlier ones of its queue, after the events that it waits for, and after whatever the host
 * has seen complete. That order tells how far a failure reaches, and whether two uses of one memory object
 * can meet. */
#include "tests/layer/internal.h"

#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdlib.h>

/* The commands of one queue, numbered from 1, or a user event as a queue of one. Clocks may point to a track
 * after its object has gone, so it is never freed. */
struct track {
    struct track *next;
    uint64_t enqueued;
    uint64_t seen_complete;
    cl_int failure; /* The queue passes this on to later commands; a user event was set to it. */
    bool is_user_event;
};

struct point {
    struct track *track;
    uint64_t number;
};

/* The last command of each track that comes before something, unless the host has seen it succeed. */
struct clock {
    struct point *points;
    size_t count;
};

struct use {
    struct use *next;
    struct point point;
    enum layer_function function;
    size_t start, end;
    bool writes;
};

struct touch {
    cl_mem memory;
    bool writes;
};

/* What is known of one OpenCL object. */
struct history {
    void *object;
    struct track *track; /* Of a queue or a user event. */
    struct clock clock;  /* Of an event or a queue's last command; of memory, the user events behind which it
                            is used. */
    struct use *uses;    /* Of a memory object and its sub-buffers. */
    struct touch *arguments; /* Of a kernel. */
    cl_uint argument_count;
    bool is_seen_complete; /* Of an event. */
};

static atomic_bool has_histories;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* Guards all histories and tracks. */
static void *histories;
static struct track *tracks;

static bool is_kept(void) {
    return posed_driver() != LAYER_REAL_DRIVER && objects_are_tracked();
}

static void *resize(void *memory, size_t bytes) {
    memory = realloc(memory, bytes);
    if (!memory)
        abort();
    return memory;
}

/* ---- Histories of objects ---- */

static int history_compare(const void *left, const void *right) {
    uintptr_t first = (uintptr_t)((const struct history *)left)->object;
    uintptr_t second = (uintptr_t)((const struct history *)right)->object;
    return (first > second) - (first < second);
}

static struct history *history_find(void *object) {
    struct history **found = tfind(&(struct history){.object = object}, &histories, history_compare);
    return found ? *found : NULL;
}

static struct history *history_of(void *object) {
    struct history *history = history_find(object);
    if (history)
        return history;
    history = record_alloc(sizeof *history);
    history->object = object;
    if (!tsearch(history, &histories, history_compare))
        abort();
    has_histories = true;
    return history;
}

static struct track *track_of(struct history *history) {
    if (!history->track) {
        history->track = record_alloc(sizeof *history->track);
        history->track->next = tracks;
        tracks = history->track;
    }
    return history->track;
}

static void history_free(struct history *history) {
    for (struct use *use; (use = history->uses);) {
        history->uses = use->next;
        free(use);
    }
    free(history->clock.points);
    free(history->arguments);
    free(history);
}

void history_forget(void *object) {
    if (!has_histories)
        return;
    pthread_mutex_lock(&lock);
    struct history *history = history_find(object);
    if (history) {
        tdelete(history, &histories, history_compare);
        history_free(history);
    }
    pthread_mutex_unlock(&lock);
}

/* ---- Clocks ---- */

static bool point_is_seen(struct point point) {
    return point.number <= point.track->seen_complete;
}

static bool point_is_failed_user_event(struct point point) {
    return point.track->is_user_event && point.track->failure;
}

static bool point_matters(struct point point) {
    return !point_is_seen(point) || point_is_failed_user_event(point);
}

static bool clock_covers(const struct clock *clock, struct point point) {
    for (size_t index = 0; index < clock->count; index++)
        if (clock->points[index].track == point.track && clock->points[index].number >= point.number)
            return true;
    return false;
}

static void clock_add(struct clock *clock, struct point added) {
    if (!point_matters(added) || clock_covers(clock, added))
        return;
    size_t kept = 0;
    for (size_t index = 0; index < clock->count; index++)
        if (clock->points[index].track != added.track && point_matters(clock->points[index]))
            clock->points[kept++] = clock->points[index];
    clock->points = resize(clock->points, (kept + 1) * sizeof added);
    clock->points[kept] = added;
    clock->count = kept + 1;
}

static void clock_merge(struct clock *clock, const struct history *other) {
    for (size_t index = 0; other && index < other->clock.count; index++)
        clock_add(clock, other->clock.points[index]);
}

/* ---- Uses of memory ---- */

/* Returns the object that owns the bytes, and sets the part of it that `memory` stands for. */
static cl_mem memory_locate(cl_mem memory, struct use *use) {
    cl_mem parent = NULL;
    size_t bytes = 0;
    real()->clGetMemObjectInfo(memory, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof(cl_mem), &parent, NULL);
    real()->clGetMemObjectInfo(memory, CL_MEM_OFFSET, sizeof use->start, &use->start, NULL);
    real()->clGetMemObjectInfo(memory, CL_MEM_SIZE, sizeof bytes, &bytes, NULL);
    use->end = use->start + bytes;
    return parent ? parent : memory;
}

static bool uses_conflict(const struct use *first, const struct use *second) {
    return (first->writes || second->writes) && first->start < second->end && second->start < first->end;
}

static bool use_replaces(const struct use *later, const struct use *earlier) {
    return later->point.track == earlier->point.track && later->start <= earlier->start &&
           later->end >= earlier->end && later->writes >= earlier->writes;
}

static void use_add(const struct history *queue, enum layer_function function, struct touch touch) {
    if (!touch.memory)
        return;
    struct use *added = record_alloc(sizeof *added);
    *added = (struct use){
        .point = {queue->track, queue->track->enqueued}, .function = function, .writes = touch.writes};
    struct use **link = &history_of(memory_locate(touch.memory, added))->uses;
    for (struct use *use; (use = *link);) {
        if (point_is_seen(use->point) || use_replaces(added, use)) {
            *link = use->next;
            free(use);
            continue;
        }
        if (uses_conflict(added, use) && !clock_covers(&queue->clock, use->point))
            violation("%s and %s may use one memory object on two queues at once",
                      layer_function_name(use->function), layer_function_name(function));
        link = &use->next;
    }
    *link = added;
}

static void deferral_add(const struct history *queue, enum layer_function function, struct touch touch) {
    (void)function;
    for (size_t index = 0; touch.memory && index < queue->clock.count; index++)
        if (queue->clock.points[index].track->is_user_event)
            clock_add(&history_of(memory_locate(touch.memory, &(struct use){0}))->clock,
                      queue->clock.points[index]);
}

static void uses_add(const struct history *queue, const struct enqueued *command,
                     void (*add)(const struct history *, enum layer_function, struct touch)) {
    add(queue, command->function, (struct touch){command->read, false});
    add(queue, command->function, (struct touch){command->written, true});
    const struct history *kernel = command->kernel ? history_find(command->kernel) : NULL;
    for (cl_uint index = 0; kernel && index < kernel->argument_count; index++)
        add(queue, command->function, kernel->arguments[index]);
}

static atomic_uint sub_buffers_beside_deferrals;

void history_change_sub_buffer(cl_mem memory) {
    if (!is_kept() || !object_is_live(LAYER_MEMORY, memory))
        return;
    cl_mem parent = memory_locate(memory, &(struct use){0});
    pthread_mutex_lock(&lock);
    const struct history *history = parent == memory ? NULL : history_find(parent);
    for (size_t index = 0; history && index < history->clock.count; index++)
        sub_buffers_beside_deferrals += !point_is_seen(history->clock.points[index]);
    pthread_mutex_unlock(&lock);
}

unsigned layer_sub_buffers_beside_deferrals(void) {
    return sub_buffers_beside_deferrals;
}

/* A parameter that the driver cannot describe counts as read, so that no violation is made up. */
static bool parameter_is_written(cl_kernel kernel, cl_uint index) {
    cl_kernel_arg_access_qualifier access = CL_KERNEL_ARG_ACCESS_READ_ONLY;
    cl_kernel_arg_type_qualifier type = CL_KERNEL_ARG_TYPE_CONST;
    real()->clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_ACCESS_QUALIFIER, sizeof access, &access, NULL);
    real()->clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_TYPE_QUALIFIER, sizeof type, &type, NULL);
    return access != CL_KERNEL_ARG_ACCESS_READ_ONLY && !(type & CL_KERNEL_ARG_TYPE_CONST);
}

void history_set_argument(cl_kernel kernel, cl_uint index, size_t bytes, const void *value) {
    if (!is_kept())
        return;
    struct touch touch = {0};
    if (value && bytes == sizeof(cl_mem) && object_is_live(LAYER_MEMORY, *(const cl_mem *)value))
        touch = (struct touch){*(const cl_mem *)value, parameter_is_written(kernel, index)};
    pthread_mutex_lock(&lock);
    struct history *history = history_of(kernel);
    if (index >= history->argument_count)
        history->arguments = resize(history->arguments, (index + 1) * sizeof touch);
    while (index >= history->argument_count)
        history->arguments[history->argument_count++] = (struct touch){0};
    history->arguments[index] = touch;
    pthread_mutex_unlock(&lock);
}

/* ---- Commands and events ---- */

void history_add(const struct enqueued *command) {
    if (!is_kept())
        return;
    pthread_mutex_lock(&lock);
    struct history *queue = history_of(command->queue);
    struct track *track = track_of(queue);
    clock_add(&queue->clock, (struct point){track, ++track->enqueued});
    for (cl_uint index = 0; index < command->wait_count; index++)
        clock_merge(&queue->clock, history_find(command->waits[index]));
    if (command->event)
        clock_merge(&history_of(command->event)->clock, queue);
    bool is_unknown = posed_driver() != LAYER_NVIDIA_DRIVER;
    uses_add(queue, command, is_unknown ? use_add : deferral_add);
    if (!is_unknown && command->failure && !track->failure && !stream_is_service(command->queue))
        track->failure = command->failure;
    pthread_mutex_unlock(&lock);
}

cl_int history_queue_failure(cl_command_queue queue) {
    if (!is_kept())
        return CL_SUCCESS;
    pthread_mutex_lock(&lock);
    cl_int failure = track_of(history_of(queue))->failure;
    pthread_mutex_unlock(&lock);
    return failure;
}

void history_see_complete(cl_event event) {
    if (!is_kept())
        return;
    pthread_mutex_lock(&lock);
    struct history *history = history_find(event);
    if (history)
        history->is_seen_complete = true;
    for (size_t index = 0; history && index < history->clock.count; index++) {
        struct point point = history->clock.points[index];
        if (!point_is_seen(point))
            point.track->seen_complete = point.number;
    }
    pthread_mutex_unlock(&lock);
}

bool history_awaits_query(cl_event event) {
    pthread_mutex_lock(&lock);
    const struct history *history = history_find(event);
    bool awaits = history && !history->is_seen_complete;
    pthread_mutex_unlock(&lock);
    return awaits;
}

void history_add_user_event(cl_event event) {
    if (!event || !is_kept())
        return;
    pthread_mutex_lock(&lock);
    struct history *history = history_of(event);
    track_of(history)->is_user_event = true;
    clock_add(&history->clock, (struct point){history->track, 1});
    pthread_mutex_unlock(&lock);
}

bool history_fail_user_event(cl_event event, cl_int failure) {
    pthread_mutex_lock(&lock);
    struct history *history = history_find(event);
    bool is_known = history && history->track;
    if (is_known)
        history->track->failure = failure;
    pthread_mutex_unlock(&lock);
    return is_known;
}

cl_int history_event_failure(cl_event event) {
    if (!is_kept())
        return CL_COMPLETE;
    pthread_mutex_lock(&lock);
    const struct history *history = history_find(event);
    cl_int failure = CL_COMPLETE;
    for (size_t index = 0; history && index < history->clock.count; index++)
        if (point_is_failed_user_event(history->clock.points[index]))
            failure = history->track ? history->track->failure : CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    pthread_mutex_unlock(&lock);
    return failure;
}
