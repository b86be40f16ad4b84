/* clpool: pooled OpenCL memory, with transfers and launches that are asynchronous and ordered by their data.
 * SPDX-License-Identifier: MIT
 *
 * This header is the whole contract. These rules hold for every function unless its comment says otherwise.
 *
 * Status.      A call returns CLPOOL_OK or another status. With any other status it fills `error`, which may be
 *              null, and sets the handles it would have returned to null. A refused call changes no data and
 *              takes no token.
 * Handles.     A handle is an index and a generation, never an address: a stale, foreign or wrong-kind one is an
 *              error. It uses all 64 bits. The caller owns each handle it is given and passes it to clpool_release.
 * Descriptors. The first field is the struct's size, and zero in any other field is the default. Arrays have a
 *              stride instead. Unknown flags and a non-zero unknown tail are refused. Descriptors and strings
 *              are the caller's again on return. Structs that the library fills also begin with their size.
 * Order.       Within a pool, results equal running the calls one after another as submitted. That covers
 *              buffers, memory that was released and handed out again, and host memory. Operations that share no
 *              byte that one of them writes may run at once, and retire in any order.
 * Threads.     Any thread may call any function at any time. In a forked child every call fails.
 * Blocking.    Only these can take long: the functions with a timeout; clpool_device_list; clpool_pool_open, _close,
 *              _trim and _reserve; clpool_kernel_build and _adopt; clpool_host_register; clpool_download_wait;
 *              clpool_loan_begin; clpool_mem_acquire; growth of the pool, in any call that takes memory; and a
 *              submission, while it copies a copied source, waits for earlier work to write that, or is at the pool's
 *              limits of work in flight. CLPOOL_NO_WAIT turns each wait for earlier work into CLPOOL_WOULD_BLOCK.
 * Memory.      A request is refused as out of memory only if it does not fit beside what the callers hold. Short of
 *              that, the call waits its turn for memory that work in flight and other calls have, and the pool
 *              moves buffers as it needs to. A submission takes memory for its host arrays and its spilled buffers.
 * Failure.     If accepted work fails, the pool fails: every unretired operation and every later call reports the
 *              first cause, and every token still returns. Close the pool and open another.
 * Units.       Counts, offsets and pitches are in elements; fields named `bytes` or `budget` are in bytes.
 * Text.        It is meant as UTF-8, but may be cut short or quote raw bytes: decode it leniently.
 */
#ifndef CLPOOL_H
#define CLPOOL_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define CLPOOL_API __attribute__((visibility("default")))
#else
#define CLPOOL_API
#endif

#define CLPOOL_VERSION_MAJOR 1
#define CLPOOL_VERSION_MINOR 1
#define CLPOOL_VERSION_PATCH 0

/* ---- Statuses and errors ---------------------------------------------------------------------------------- */

typedef int32_t clpool_status;
enum {
    CLPOOL_OK = 0,
    CLPOOL_PENDING = 1,             /* not complete within the timeout; ask again */
    CLPOOL_WOULD_BLOCK = 2,         /* CLPOOL_NO_WAIT was set, and the call would wait for earlier work */
    CLPOOL_ERROR_ARGUMENT = 3,      /* a null pointer, a bad descriptor, flag, setting or work size */
    CLPOOL_ERROR_HANDLE = 4,        /* a null, stale or wrong-kind handle, or one from another pool */
    CLPOOL_ERROR_TYPE = 5,          /* an element type or argument kind that does not match */
    CLPOOL_ERROR_RANGE = 6,         /* out of bounds, overflowing, overlapping or misaligned */
    CLPOOL_ERROR_OUT_OF_MEMORY = 7, /* release something, or collect garbage, and try again */
    CLPOOL_ERROR_LIMIT = 8,         /* beyond a stated limit of the library or the device */
    CLPOOL_ERROR_NO_DEVICE = 9,
    CLPOOL_ERROR_BUILD = 10,       /* the message holds the compiler's log */
    CLPOOL_ERROR_FILE = 11,        /* a kernel file cannot be read, or the trace cannot be written */
    CLPOOL_ERROR_UNSUPPORTED = 12, /* the device lacks the feature or image format */
    CLPOOL_ERROR_BUSY = 13,        /* the memory is mapped or on loan */
    CLPOOL_ERROR_CLOSED = 14,
    CLPOOL_ERROR_FORKED = 15,
    CLPOOL_ERROR_DEADLOCK = 16, /* a release function tried to wait for a pool */
    CLPOOL_ERROR_DRIVER = 17,   /* the driver refused a call; the pool goes on */
    CLPOOL_ERROR_FAILED = 18,   /* accepted work failed, and the pool with it */
    CLPOOL_ERROR_CORRUPT = 19,  /* a debug check or the validator found damage; a debug check fails the pool */
    CLPOOL_ERROR_LEAK = 20
};

enum {
    CLPOOL_MAX_MESSAGE = 4084, /* bytes, with the terminator */
    CLPOOL_MAX_NAME = 256,     /* bytes of a name in an info struct, with the terminator */
    CLPOOL_MAX_LABEL = 1024,   /* bytes */
    CLPOOL_MAX_ARGS = 256,
    CLPOOL_MAX_SOURCE = 67108864, /* bytes */
    CLPOOL_MAX_HANDLES = 16777216 /* live at once in a process */
};

/* Needs no initialisation, and is left alone by a call that returns CLPOOL_OK. */
typedef struct clpool_error {
    clpool_status status;
    int32_t cl_code;  /* the OpenCL error behind it, or 0 */
    int32_t argument; /* index of the kernel argument or array entry at fault, or -1 */
    char message[CLPOOL_MAX_MESSAGE];
} clpool_error;

/* The library's version: major * 10000 + minor * 100 + patch. */
CLPOOL_API uint32_t clpool_version(void);

/* A static string such as "CLPOOL_ERROR_RANGE"; "unknown status" for any other value. */
CLPOOL_API const char *clpool_status_name(clpool_status status);

/* ---- Element types ---------------------------------------------------------------------------------------- */

/* A scalar is one of these values. A vector is `scalar + 256 * lanes`, with 2, 3, 4, 8 or 16 lanes; three lanes
 * take the room of four. An opaque record is `CLPOOL_RECORD + 256 * bytes`. */
typedef uint32_t clpool_type;
enum {
    CLPOOL_CHAR = 1,
    CLPOOL_UCHAR = 2,
    CLPOOL_SHORT = 3,
    CLPOOL_USHORT = 4,
    CLPOOL_INT = 5,
    CLPOOL_UINT = 6,
    CLPOOL_LONG = 7,
    CLPOOL_ULONG = 8,
    CLPOOL_HALF = 9,
    CLPOOL_FLOAT = 10,
    CLPOOL_DOUBLE = 11,
    CLPOOL_RECORD = 12
};

/* Bytes in one element, or 0 if `type` is no type. */
CLPOOL_API uint64_t clpool_type_size(clpool_type type);

/* Writes a name such as "float4" or "record[12]", cut to `capacity` with its terminator. Returns its full length. */
CLPOOL_API uint64_t clpool_type_name(clpool_type type, char *text, uint64_t capacity);

/* ---- Handles ---------------------------------------------------------------------------------------------- */

typedef struct clpool_pool clpool_pool;       /* one device in one context */
typedef struct clpool_buffer clpool_buffer;   /* typed device memory, or a view of it */
typedef struct clpool_image clpool_image;     /* a 2D or 3D image */
typedef struct clpool_sampler clpool_sampler; /* how a kernel reads an image */
typedef struct clpool_staging clpool_staging; /* pinned host memory */
typedef struct clpool_kernel clpool_kernel;
typedef struct clpool_op clpool_op;           /* a submitted operation */
typedef struct clpool_mapping clpool_mapping; /* host access to a buffer */
typedef struct clpool_loan clpool_loan;       /* memory lent to other OpenCL code */

typedef struct clpool_registration clpool_registration; /* the caller's own memory, pinned in place */

/* The structs behind cl_context, cl_mem and so on: OpenCL's own types fit with no cast and no CL header. */
struct _cl_command_queue;
struct _cl_context;
struct _cl_device_id;
struct _cl_event;
struct _cl_kernel;
struct _cl_mem;

/* Gives up a handle of any kind. Never waits, calls no OpenCL function and runs no user code, so a finalizer may
 * call it from any thread and in any order. Null and stale handles are ignored, as is a call in a forked child.
 * Work in flight is unaffected. A pool that was never closed shuts down after its last handle, children included. */
CLPOOL_API void clpool_release(void *handle);

/* Flags of the calls that take memory or submit work. */
enum { CLPOOL_NO_WAIT = 1 };

/* What is done to memory, by a kernel, the host or outside code. */
enum { CLPOOL_READ = 1, CLPOOL_WRITE = 2, CLPOOL_READ_WRITE = 3 };

/* Timeouts are in nanoseconds; 0 polls. */
#define CLPOOL_FOREVER UINT64_MAX

/* ---- Devices and pools ------------------------------------------------------------------------------------ */

enum { CLPOOL_DEVICE_CPU = 1, CLPOOL_DEVICE_GPU = 2, CLPOOL_DEVICE_ACCELERATOR = 3, CLPOOL_DEVICE_OTHER = 4 };

typedef struct clpool_device_info {
    uint32_t size;
    uint32_t kind;               /* CLPOOL_DEVICE_... */
    uint32_t shares_host_memory; /* 0 or 1, as the next */
    uint32_t has_images;
    uint64_t memory_bytes;
    uint64_t max_buffer_bytes;
    uint64_t alignment_bytes; /* a view that starts elsewhere is passed to a kernel as a copy */
    struct _cl_device_id *id;
    char name[CLPOOL_MAX_NAME];
    char platform[CLPOOL_MAX_NAME];
    char driver[CLPOOL_MAX_NAME];
    uint32_t compute_units;
    uint32_t has_double; /* 0 or 1, as the next two */
    uint32_t has_half;   /* arithmetic on halves; any device can load and store them */
    uint32_t has_spirv;
    uint64_t local_bytes;    /* for one work-group */
    uint64_t constant_bytes; /* of one constant argument */
    uint64_t max_group_size; /* a kernel's own limit may be lower */
} clpool_device_info;

/* Sets `count` to the number of devices, which may be 0, and describes the first `capacity` of them. */
CLPOOL_API clpool_status clpool_device_list(clpool_device_info *devices, uint32_t capacity, uint32_t stride,
                                            uint32_t *count, clpool_error *error);

/* How ordinary host memory travels. Every route gives the same results. Each value but the first forces one wherever
 * it is possible, which is for tests and measurements. */
enum {
    CLPOOL_TRANSFER_AUTO = 0,   /* by size, device, cores and what the pool has moved so far */
    CLPOOL_TRANSFER_STAGED = 1, /* through pinned rings */
    CLPOOL_TRANSFER_DIRECT = 2, /* straight to the driver */
    CLPOOL_TRANSFER_PINNED = 3, /* pinned in place for the operation; else staged */
    CLPOOL_TRANSFER_MERGED = 4, /* launches on small host arrays share their transfers; else staged */
    CLPOOL_TRANSFER_WRAPPED = 5 /* kernels use lent host arrays where they lie; else direct */
};

enum {
    CLPOOL_DEBUG_LEAKS = 1,  /* print live handles to stderr at close or exit */
    CLPOOL_DEBUG_GUARD = 2,  /* catch a kernel or a loan that writes up to CLPOOL_GUARD_BYTES past a buffer's end */
    CLPOOL_DEBUG_POISON = 4, /* fill buffers, images and staging regions with CLPOOL_POISON_BYTE when acquired */
    CLPOOL_DEBUG_LENT = 8    /* catch a lent or staging source that changes before it has been uploaded */
};
enum { CLPOOL_GUARD_BYTES = 1024, CLPOOL_POISON_BYTE = 0xDB };

/* A field left zero takes the environment variable named beside it, and failing that the default. */
typedef struct clpool_config {
    uint32_t size;
    uint32_t debug;    /* CLPOOL_DEBUG_... flags, added to those in CLPOOL_DEBUG (leaks,guard,poison,lent) */
    uint32_t transfer; /* CLPOOL_TRANSFER (auto, staged, direct, pinned, merged, wrapped) */
    uint32_t workers;  /* CLPOOL_WORKERS: most copy threads; by default fitted to the usable cores */
    /* CLPOOL_DEVICE: "gpu", "cpu", "accelerator", an index into clpool_device_list, or part of a device's or
     * platform's name. By default the best device: a GPU before a CPU. */
    const char *device;
    struct _cl_device_id *device_id; /* instead of `device`: exactly this one */
    struct _cl_context *context;     /* the caller's own, retained; needs `device_id` if it has several */
    uint64_t budget;                 /* CLPOOL_BUDGET: device memory; by default 90% of the device's */
    uint64_t staging_budget;         /* CLPOOL_STAGING_BUDGET: staging regions; a quarter of host memory */
    uint64_t ring_bytes;             /* CLPOOL_RING: largest of each of the three pinned rings; 64 MiB */
    uint64_t max_operations;         /* in flight before a submission waits; 4096 */
    uint64_t max_copied_bytes;       /* of copied sources in flight before a submission waits; 256 MiB */
    const char *cache;               /* CLPOOL_CACHE: folder for compiled programs, or "off"; ~/.cache/clpool */
    const char *trace;               /* CLPOOL_TRACE: file for a Perfetto timeline, complete at close or exit */
    const char *label;               /* for leak reports */
    /* CLPOOL_STREAMS: most unrelated kernels that run at once, up to 64; 8. With 1, kernels run in the order in
     * which they were submitted, whatever memory they use. */
    uint64_t compute_streams;
    /* CLPOOL_SPILL_BUDGET: host memory to which live buffers move while the device is full; none, so that such a
     * request is refused. Images and mapped, lent or adopted buffers stay on the device. */
    uint64_t spill_budget;
    /* CLPOOL_TRIM_DELAY (or "off"): memory that has not been needed for about this many milliseconds goes back to
     * the driver; 4000. With CLPOOL_FOREVER none does. */
    uint64_t trim_delay_ms;
    /* CLPOOL_TRACE_ALLOCATIONS: file that lists each buffer's size and end, complete at close or exit. */
    const char *allocation_trace;
    uint64_t registered_budget; /* CLPOOL_REGISTERED_BUDGET: for clpool_host_register; half of host memory */
    /* CLPOOL_TIMING (on, off): 1 has the device time each operation, for clpool_op_times and the statistics. Every
     * command then gets an event, and small launches are not merged. */
    uint64_t timing;
    /* Of lent host memory in flight before a submission waits, destinations included and staging regions not; no limit.
     * With a limit, a producer that is faster than the device cannot pile up its arrays. */
    uint64_t max_lent_bytes;
} clpool_config;

/* Opens a pool; `config` may be null. Starts one thread, and pins and allocates nothing large. */
CLPOOL_API clpool_status clpool_pool_open(const clpool_config *config, clpool_pool **pool, clpool_error *error);

/* Waits for all work, returns every token and frees every OpenCL object, but for those behind staging regions,
 * mappings, loans and pooled cl_mems that are still held: these keep their memory until released. Surviving handles
 * report CLPOOL_ERROR_CLOSED, except that a wait still gives its outcome. All of them, and the pool's own, must
 * still be released. A failed pool is closed too, and returns its first cause. May be repeated. */
CLPOOL_API clpool_status clpool_pool_close(clpool_pool *pool, clpool_error *error);

/* Waits until everything submitted before the call has retired, and every registration released before it has ended,
 * or gives CLPOOL_PENDING. May be repeated. */
CLPOOL_API clpool_status clpool_pool_finish(clpool_pool *pool, uint64_t timeout_ns, clpool_error *error);

/* Frees idle cached device memory until at most `keep_bytes` are cached, moving idle buffers together where that
 * takes it, and all empty staging slabs. With 0 and no work in flight, it frees the pinned rings too. A slab that
 * work in flight still uses stays. */
CLPOOL_API clpool_status clpool_pool_trim(clpool_pool *pool, uint64_t keep_bytes, clpool_error *error);

/* Sees to it that `count` buffers of `bytes` each can be acquired without the driver. They stay cached until a
 * trim, or until the budget needs the room. */
CLPOOL_API clpool_status clpool_pool_reserve(clpool_pool *pool, uint64_t bytes, uint64_t count, clpool_error *error);

typedef struct clpool_pool_info {
    uint32_t size;
    clpool_status status; /* CLPOOL_OK, CLPOOL_ERROR_CLOSED, or the status that failed the pool */
    uint32_t transfer;    /* the route that was forced; else staged, or direct where that gains nothing */
    uint32_t debug;
    /* Readable while clpool_pool_drain has records, and for good once the pool is closed. Poll it, but neither
     * read nor close it. Valid until the pool's handle is released. */
    int32_t token_fd;
    uint32_t reserved;
    struct _cl_context *context; /* borrowed until close; null afterwards */
    struct _cl_device_id *device_id;
} clpool_pool_info;

/* Fills `info` and `device`; either may be null. Works on a closed or failed pool. */
CLPOOL_API clpool_status clpool_pool_describe(clpool_pool *pool, clpool_pool_info *info, clpool_device_info *device,
                                              clpool_error *error);

/* ---- Buffers, images and staging regions ------------------------------------------------------------------ */

/* Hands out `count` elements, which may be 0, with undefined contents. `label` may be null; it is copied and
 * appears in leak reports and among the holders of memory. */
CLPOOL_API clpool_status clpool_buffer_acquire(clpool_pool *pool, clpool_type type, uint64_t count, uint32_t flags,
                                               const char *label, clpool_buffer **buffer, clpool_error *error);

/* Acquires a buffer, and submits an upload of `count` elements from `data`, which is the caller's again on return. */
CLPOOL_API clpool_status clpool_buffer_from_host(clpool_pool *pool, clpool_type type, const void *data, uint64_t count,
                                                 const char *label, clpool_buffer **buffer, clpool_error *error);

/* Makes a view of `count` elements of `type` (0: the parent's), starting `offset` of the parent's elements in.
 * The start must be a multiple of the new type's alignment. A view keeps its memory alive, waits only for work
 * on the bytes that it covers, and goes wherever a buffer goes. */
CLPOOL_API clpool_status clpool_buffer_view(clpool_buffer *parent, uint64_t offset, clpool_type type, uint64_t count,
                                            const char *label, clpool_buffer **view, clpool_error *error);

/* Wraps the caller's buffer or sub-buffer, of the pool's context, as the whole elements that fit in it. The pool
 * retains it, never caches it and does not count it against the budget. Work on it waits for `ready`, if given. */
CLPOOL_API clpool_status clpool_buffer_adopt(clpool_pool *pool, struct _cl_mem *memory, clpool_type type,
                                             struct _cl_event *ready, const char *label, clpool_buffer **buffer,
                                             clpool_error *error);

typedef struct clpool_buffer_info {
    uint32_t size;
    clpool_type type;
    uint64_t count;
    uint64_t offset_bytes;   /* of a view, from the start of its memory */
    uint64_t capacity_bytes; /* of the block behind it now, or its own size while it is spilled */
} clpool_buffer_info;

CLPOOL_API clpool_status clpool_buffer_describe(clpool_buffer *buffer, clpool_buffer_info *info, clpool_error *error);

enum {
    CLPOOL_NEEDED_SOON = 1,    /* bring it back to the device now, if it has been spilled */
    CLPOOL_NOT_NEEDED_SOON = 2 /* write it back now, and spill it before any other */
};

/* Says when the whole memory of a buffer or view will next be used. It changes no result, never waits for work, and
 * does nothing without a spill budget or where there is no room to act on it. */
CLPOOL_API clpool_status clpool_buffer_hint(clpool_buffer *buffer, uint32_t hint, clpool_error *error);

typedef struct clpool_image_format {
    uint32_t size;
    clpool_type channel_type; /* CHAR, UCHAR, SHORT, USHORT, INT, UINT, HALF or FLOAT */
    uint32_t channels;        /* 1, 2 or 4 */
    uint32_t normalized;      /* 1: kernels see 8- and 16-bit integers as floats in [0, 1] or [-1, 1] */
    uint64_t width;
    uint64_t height;
    uint64_t depth; /* 0 for a 2D image; at least 2 for a 3D one */
} clpool_image_format;

/* Hands out a pooled image with undefined contents; otherwise as clpool_buffer_acquire. */
CLPOOL_API clpool_status clpool_image_acquire(clpool_pool *pool, const clpool_image_format *format, uint32_t flags,
                                              const char *label, clpool_image **image, clpool_error *error);

CLPOOL_API clpool_status clpool_image_describe(clpool_image *image, clpool_image_format *format, clpool_error *error);

enum {
    CLPOOL_ADDRESS_CLAMP_TO_EDGE = 0,
    CLPOOL_ADDRESS_CLAMP = 1, /* to the border colour */
    CLPOOL_ADDRESS_NONE = 2,
    CLPOOL_ADDRESS_REPEAT = 3, /* this and the next need normalised coordinates */
    CLPOOL_ADDRESS_MIRRORED_REPEAT = 4
};
enum { CLPOOL_FILTER_NEAREST = 0, CLPOOL_FILTER_LINEAR = 1 };

typedef struct clpool_sampler_mode {
    uint32_t size;
    uint32_t normalized_coordinates; /* 0 or 1 */
    uint32_t addressing;
    uint32_t filter;
} clpool_sampler_mode;

/* Hands out a sampler; `mode` may be null. */
CLPOOL_API clpool_status clpool_sampler_acquire(clpool_pool *pool, const clpool_sampler_mode *mode, const char *label,
                                                clpool_sampler **sampler, clpool_error *error);

/* Hands out pinned host memory, which transfers use with no copy. It is idle, aligned to 128 bytes and undefined
 * in content. `address` stays valid until the region is released, even past close. Releasing it with work in
 * flight is safe. Over the staging budget, the call waits for regions that only work in flight still holds.
 * A region never moves, so a little of the budget can be lost around those that are held: see docs/memory.md. */
CLPOOL_API clpool_status clpool_staging_acquire(clpool_pool *pool, clpool_type type, uint64_t count, uint32_t flags,
                                                const char *label, clpool_staging **staging, void **address,
                                                clpool_error *error);

/* Waits until the host may read (CLPOOL_READ) or change (CLPOOL_WRITE) the region, or gives CLPOOL_PENDING. */
CLPOOL_API clpool_status clpool_staging_wait(clpool_staging *staging, uint32_t access, uint64_t timeout_ns,
                                             clpool_error *error);

/* ---- Submitting work -------------------------------------------------------------------------------------- */

/* Gives a token back. Runs on the pool's own thread with no lock held. Keep it short: it may release handles,
 * poll, and submit as if with CLPOOL_NO_WAIT, but waiting for any pool is CLPOOL_ERROR_DEADLOCK. */
typedef void (*clpool_release_fn)(void *token, clpool_status status);

/* Options of a submission; null means none. Every submitting function ends in `submit, op, error`, and `op` may
 * be null too. An accepted operation starts without further calls and retires exactly once, whether or not its
 * handle is held. Its token then returns exactly once, also on failure: through `release` if that is set, else,
 * unless the token is null, as a record for clpool_pool_drain. That can happen before the submitting call
 * returns. A wait for the operation ends after it. */
typedef struct clpool_submit {
    uint32_t size;
    uint32_t flags; /* CLPOOL_NO_WAIT */
    void *token;    /* stands for all host memory that the operation was lent */
    clpool_release_fn release;
    const char *label; /* for leak reports and the trace */
    /* Outside events, of the pool's context, to wait for on the device. They hold up this operation and those that
     * depend on its data, and no other, within the limits in docs/settings.md. Copied sources are read at once. */
    struct _cl_event *const *wait_events;
    uint64_t wait_event_count;
} clpool_submit;

/* Flags of host memory. */
enum { CLPOOL_LENT = 1 };

/* Host memory, in one of three ways.
 * Copied: the default for a source. It is the caller's again when the call returns.
 * Lent: a source with CLPOOL_LENT, and every destination. The caller keeps it alive and unchanged, and does not
 *   read a destination, until the token returns or the operation is known to have retired: a wait for it, a finish
 *   or a close has given CLPOOL_OK or the failure of the pool.
 * Staging: `staging` is set. As lent, but the operation keeps the region alive. `data` points into the region,
 *   or is null for its start. */
typedef struct clpool_host {
    uint32_t size;
    uint32_t flags;
    clpool_type type; /* 0: the staging region's, else that of the other end */
    uint32_t reserved;
    const void *data; /* written if it is a destination */
    uint64_t count;
    clpool_staging *staging;
} clpool_host;

/* Pins the caller's own memory in place, which takes time in proportion to `bytes`. From then on, each transfer and
 * host array that lies wholly inside it and is lent moves with no copy. It is found by its address, so the calls stay
 * as they are. `submit` may be null, and may have no `wait_events`.
 *
 * The memory must stay allocated until the token returns, or the pool has been closed: the device would otherwise go
 * on using the old pages. The token returns once the handle has been released, the work on the memory that was
 * submitted before then is complete, and the memory is unpinned. A clpool_pool_finish after the release waits for that.
 *
 * Any range of the process's memory will do. `is_pinned`, which may be null, is set to 0 if transfers will take the
 * usual routes for now, as when the driver cannot pin, some pages are read-only or shared with a file, or the range is empty,
 * exceeds the device's `max_buffer_bytes`, or overlaps another registration in part or while that is ending. A range
 * inside another pool's registration shares its pin, so that pool's token also waits for this one's transfers there.
 *
 * Every registration counts in full against `registered_budget`. Over that, the call waits for those that have been
 * released, and gives CLPOOL_ERROR_OUT_OF_MEMORY if that is not enough. */
CLPOOL_API clpool_status clpool_host_register(clpool_pool *pool, const void *data, uint64_t bytes,
                                              const clpool_submit *submit, clpool_registration **registration,
                                              uint32_t *is_pinned, clpool_error *error);

/* Moves `host->count` elements to or from the buffer, starting `offset` elements in. */
CLPOOL_API clpool_status clpool_upload(clpool_buffer *to, uint64_t offset, const clpool_host *from,
                                       const clpool_submit *submit, clpool_op **op, clpool_error *error);
CLPOOL_API clpool_status clpool_download(const clpool_host *to, clpool_buffer *from, uint64_t offset,
                                         const clpool_submit *submit, clpool_op **op, clpool_error *error);

/* Downloads `count` elements of the buffer's type and waits for them. It waits for unrelated work only at the pool's
 * limits of work in flight. Whatever it returns, `to` is the caller's again. */
CLPOOL_API clpool_status clpool_download_wait(void *to, clpool_buffer *from, uint64_t offset, uint64_t count,
                                              clpool_error *error);

/* Copies between buffers of one type; overlap is refused. Between two pools the data passes through the host,
 * in order with the work of both. The operation belongs to the destination's pool, and fails if the source's does.
 * The limits of both pools apply, so CLPOOL_WOULD_BLOCK may come from either. If they share a context, both wait
 * for the `wait_events`, and both fail if one of those does. */
CLPOOL_API clpool_status clpool_copy(clpool_buffer *to, uint64_t to_offset, clpool_buffer *from, uint64_t from_offset,
                                     uint64_t count, const clpool_submit *submit, clpool_op **op, clpool_error *error);

/* Fills `count` elements with a pattern of any whole number of elements, which starts at `offset` and is cut
 * short at the end. The pattern is copied. */
CLPOOL_API clpool_status clpool_fill(clpool_buffer *to, uint64_t offset, uint64_t count, const void *pattern,
                                     uint64_t pattern_bytes, const clpool_submit *submit, clpool_op **op,
                                     clpool_error *error);

/* One end of a 2D or 3D transfer: exactly one of `buffer`, `image` and `host`. The last row needs no padding. */
typedef struct clpool_rect {
    uint32_t size;
    uint32_t reserved;
    clpool_buffer *buffer;
    clpool_image *image;
    const clpool_host *host; /* its count bounds the transfer */
    uint64_t origin[3];      /* x, y, z */
    uint64_t row_pitch;      /* 0: the extent's width. Images have no pitches. */
    uint64_t slice_pitch;    /* 0: row pitch times the extent's height; a multiple of the row pitch */
} clpool_rect;

/* Copies a box of `extent[0..2]` (width, height, depth; give 1 for an unused one) between any two ends but host
 * and host. Overlap is refused. With an image, x and width count pixels at both ends, and the other end's type is
 * the channel type, a vector of it or a record, each no wider than a pixel; its pitches stay in its own elements. */
CLPOOL_API clpool_status clpool_copy_rect(const clpool_rect *to, const clpool_rect *from, const uint64_t *extent,
                                          const clpool_submit *submit, clpool_op **op, clpool_error *error);

/* Fills a box of a buffer or image. The pattern, whole elements or pixels as stored, starts anew in each row. */
CLPOOL_API clpool_status clpool_fill_rect(const clpool_rect *to, const uint64_t *extent, const void *pattern,
                                          uint64_t pattern_bytes, const clpool_submit *submit, clpool_op **op,
                                          clpool_error *error);

/* ---- Kernels ---------------------------------------------------------------------------------------------- */

/* Exactly one of `text`, `path`, `spirv` and `binary`. A file's folder is searched for its includes, before the
 * working directory. */
typedef struct clpool_source {
    uint32_t size;
    uint32_t reserved;
    const char *text;
    const char *path;
    const char *options; /* for the OpenCL compiler */
    char *log;           /* optional: receives the log if the compiler runs, for logs too long for a message */
    uint64_t log_capacity;
    const void *spirv;  /* a SPIR-V module, for a device with `has_spirv` */
    const void *binary; /* what the driver gave as CL_PROGRAM_BINARIES for such a device; it must be whole */
    uint64_t bytes;     /* of `spirv` or `binary` */
} clpool_source;

/* Returns the kernel `name`, building its program unless the pool or the disk cache has it. Can take long. */
CLPOOL_API clpool_status clpool_kernel_build(clpool_pool *pool, const clpool_source *source, const char *name,
                                             const char *label, clpool_kernel **kernel, clpool_error *error);

/* Makes a kernel of the caller's own, whose program must be of the pool's context and built for its device. The pool
 * retains the program and makes its own cl_kernel from that, so the caller may go on using or release both, and the
 * arguments that either side sets do not reach the other. The program cannot be built again until the pool is closed.
 * Arguments are checked as far as the driver tells the signature, which most do only under -cl-kernel-arg-info. */
CLPOOL_API clpool_status clpool_kernel_adopt(clpool_pool *pool, struct _cl_kernel *own, const char *label,
                                             clpool_kernel **kernel, clpool_error *error);

typedef struct clpool_kernel_info {
    uint32_t size;
    uint32_t parameter_count;
    uint64_t max_group_size;
    uint64_t required_group_size[3]; /* zeros unless the source fixes it */
    char name[CLPOOL_MAX_NAME];
    uint64_t preferred_group_multiple; /* work-groups run best at a multiple of this size */
    uint64_t local_bytes;              /* that the kernel declares itself, besides its arguments */
} clpool_kernel_info;

enum {
    CLPOOL_PARAMETER_UNKNOWN = 0, /* the driver does not tell: the argument is passed unchecked */
    CLPOOL_PARAMETER_GLOBAL = 1,
    CLPOOL_PARAMETER_CONSTANT = 2,
    CLPOOL_PARAMETER_LOCAL = 3,
    CLPOOL_PARAMETER_VALUE = 4,
    CLPOOL_PARAMETER_IMAGE_2D = 5,
    CLPOOL_PARAMETER_IMAGE_3D = 6,
    CLPOOL_PARAMETER_SAMPLER = 7
};

typedef struct clpool_parameter_info {
    uint32_t size;
    uint32_t kind;    /* CLPOOL_PARAMETER_... */
    uint32_t access;  /* what the kernel may do to the memory; 0 if it is none */
    clpool_type type; /* a typedef has that of the built-in type behind it; 0 for a struct, or if it is not known */
    char name[CLPOOL_MAX_NAME];
    char type_name[CLPOOL_MAX_NAME];
    uint32_t element_bytes; /* of the value, or of what the pointer points to; 0 if it is not known */
} clpool_parameter_info;

/* Fills `info`, which may be null, and describes the first `capacity` parameters. */
CLPOOL_API clpool_status clpool_kernel_describe(clpool_kernel *kernel, clpool_kernel_info *info,
                                                clpool_parameter_info *parameters, uint32_t capacity, uint32_t stride,
                                                clpool_error *error);

/* Kinds of kernel argument, and the fields of clpool_arg that each uses. The others must be zero. A view passed as
 * a buffer becomes a sub-buffer. One that does not start at the device's alignment becomes a temporary copy on the
 * device instead, as does, on a GPU, one of adopted memory or one that overlaps another that its block has served.
 * Parent and offset need neither. */
enum {
    CLPOOL_ARG_BUFFER = 1,  /* handle, access */
    CLPOOL_ARG_HOST = 2,    /* data, count, type, flags, access, and a staging region as handle: see clpool_host */
    CLPOOL_ARG_VALUE = 3,   /* data, type: one scalar, vector or record, copied */
    CLPOOL_ARG_LOCAL = 4,   /* count, type */
    CLPOOL_ARG_NULL = 5,    /* a null pointer */
    CLPOOL_ARG_IMAGE = 6,   /* handle */
    CLPOOL_ARG_SAMPLER = 7, /* handle */
    CLPOOL_ARG_PARENT = 8,  /* handle, access, flags, data: the start of a view's memory */
    CLPOOL_ARG_OFFSET = 9   /* handle: the view's distance from there in elements, for an int or long parameter */
};

/* A parent counts as all of its memory, since a kernel can reach all of it. With this flag, the caller vouches that
 * the kernel keeps to the clpool_footprint in `data`, or to the view if `data` is null. Work on the rest of the
 * memory then neither waits for the launch nor holds it up. */
enum { CLPOOL_RANGED = 2 };

/* Two ranges, in the view's elements, counted from the pointer that the kernel gets. Either may be empty, and they
 * may overlap. The kernel may also read what it writes. Writing needs an argument whose access allows it. */
typedef struct clpool_footprint {
    uint32_t size;
    uint32_t reserved;
    uint64_t read_offset;
    uint64_t read_count;
    uint64_t write_offset;
    uint64_t write_count;
} clpool_footprint;

typedef struct clpool_arg {
    uint32_t kind;
    /* A buffer: 0 reads if the parameter is const or constant, else writes; CLPOOL_READ vouches for a kernel
     * that omits const. A host array: CLPOOL_READ or 0 is in, CLPOOL_WRITE out, CLPOOL_READ_WRITE in-out. The
     * kernel must write every element of an out array. Out and in-out arrays are lent, and may not overlap. */
    uint32_t access;
    clpool_type type; /* for a host array, 0 is the staging region's, else the parameter's */
    uint32_t flags;   /* CLPOOL_LENT for a host array; CLPOOL_RANGED for a parent */
    void *handle;
    const void *data;
    uint64_t count;
} clpool_arg;

/* Flags of a range. CLPOOL_ROUND_UP raises each global size to a multiple of the local size, so the kernel must check
 * its index against a bound of its own. A local size that is left out is then chosen from the kernel and the device
 * alone, which spares PoCL a compilation for each new global size. */
enum { CLPOOL_ROUND_UP = 4 };

typedef struct clpool_range {
    uint32_t size;
    uint32_t dimensions; /* 1 to 3; 0 is 1 */
    uint64_t global[3];  /* with a 0 no work-item runs, and out arrays are left alone */
    uint64_t local[3];   /* all zero: chosen for you */
    uint64_t offset[3];
    uint32_t flags;
    uint32_t reserved;
} clpool_range;

/* Checks the arguments against the kernel's signature, then submits one operation that uploads the host arrays
 * to pooled buffers, runs the kernel, downloads the outputs and takes those buffers back. Where the device shares host
 * memory and the result is the same, the kernel uses a lent array where it lies instead. */
CLPOOL_API clpool_status clpool_launch(clpool_kernel *kernel, const clpool_range *range, const clpool_arg *args,
                                       uint32_t count, uint32_t stride, const clpool_submit *submit, clpool_op **op,
                                       clpool_error *error);

/* ---- Waiting, and getting tokens back --------------------------------------------------------------------- */

/* CLPOOL_OK once the operation has retired with its bytes at their destination, the pool's first cause if it
 * failed, CLPOOL_PENDING if it is still in flight after the timeout. Each may be repeated. */
CLPOOL_API clpool_status clpool_op_poll(clpool_op *op, clpool_error *error);
CLPOOL_API clpool_status clpool_op_wait(clpool_op *op, uint64_t timeout_ns, clpool_error *error);

/* The same for several operations, of any pools. wait_all reports a failure only once all have retired. wait_any
 * needs at least one, and sets `index` to the first that has retired. */
CLPOOL_API clpool_status clpool_op_wait_all(clpool_op *const *ops, uint64_t count, uint64_t timeout_ns,
                                            clpool_error *error);
CLPOOL_API clpool_status clpool_op_wait_any(clpool_op *const *ops, uint64_t count, uint64_t timeout_ns, uint64_t *index,
                                            clpool_error *error);

/* The time that the device spent on each kind of an operation's commands, without their waits and the host's copies. */
typedef struct clpool_times {
    uint32_t size;
    uint32_t reserved;
    uint64_t upload_ns;
    uint64_t kernel_ns;
    uint64_t download_ns;
    uint64_t copy_ns; /* copies and fills within the device */
    /* The start of the first command and the end of the last, on the device's clock; both 0 if there was none. */
    uint64_t started_ns;
    uint64_t ended_ns;
} clpool_times;

/* Waits as clpool_op_wait does, and with CLPOOL_OK fills `times`. That works for as long as the handle is held, also
 * past close. It needs a pool with `timing`, and otherwise gives CLPOOL_ERROR_UNSUPPORTED at once. */
CLPOOL_API clpool_status clpool_op_times(clpool_op *op, uint64_t timeout_ns, clpool_times *times, clpool_error *error);

/* Waiting without blocking a thread: `token` returns as in clpool_submit, with the operation's outcome, once the
 * operation has retired, which may be at once. Take the outcome from the token, or wait: a poll may lag
 * while release functions run. CLPOOL_ERROR_CLOSED means that it has retired; a wait gives the outcome. */
CLPOOL_API clpool_status clpool_op_notify(clpool_op *op, void *token, clpool_release_fn release, clpool_error *error);

enum {
    CLPOOL_WHEN_FINISHED = 1, /* as when clpool_pool_finish returns */
    /* Any work has advanced, or none is in flight. After CLPOOL_WOULD_BLOCK or CLPOOL_PENDING: ask for this, try
     * the call once more, and only then sleep until the token returns. */
    CLPOOL_WHEN_PROGRESS = 2
};

/* As clpool_op_notify, for a whole pool. Works on a failed pool, whose status the token then carries. */
CLPOOL_API clpool_status clpool_pool_notify(clpool_pool *pool, uint32_t when, void *token, clpool_release_fn release,
                                            clpool_error *error);

typedef struct clpool_record {
    void *token;
    clpool_status status;
    uint32_t reserved;
} clpool_record;

/* Moves up to `capacity` returned tokens to `records`, oldest first, and sets `count`. Never waits: sleep on the
 * pool's token_fd. Meant for one drainer. Works on a failed or closed pool, and gives CLPOOL_ERROR_CLOSED only
 * when the pool is closed and no record is left. Keep the pool's handle until then: the records go with it. */
CLPOOL_API clpool_status clpool_pool_drain(clpool_pool *pool, clpool_record *records, uint32_t capacity,
                                           uint32_t stride, uint32_t *count, clpool_error *error);

/* ---- Mapped access and other OpenCL code ------------------------------------------------------------------ */

/* Submits a mapping of the buffer or view for the host, with no copy where the driver allows. Until
 * the mapping ends, other work on that memory is refused with CLPOOL_ERROR_BUSY. */
CLPOOL_API clpool_status clpool_mapping_begin(clpool_buffer *buffer, uint32_t access, clpool_mapping **mapping,
                                              const clpool_submit *submit, clpool_op **op, clpool_error *error);

/* Waits for the mapping and sets `address`, valid until the mapping ends, or gives CLPOOL_PENDING. */
CLPOOL_API clpool_status clpool_mapping_wait(clpool_mapping *mapping, uint64_t timeout_ns, void **address,
                                             clpool_error *error);

/* Submits the end of the mapping and, if that is accepted, releases the handle. clpool_release ends it too. */
CLPOOL_API clpool_status clpool_mapping_end(clpool_mapping *mapping, const clpool_submit *submit, clpool_op **op,
                                            clpool_error *error);

typedef struct clpool_loan_item {
    void *handle;    /* a buffer, view or image */
    uint32_t access; /* 0 is CLPOOL_READ_WRITE */
    uint32_t reserved;
    struct _cl_mem *memory; /* set by the call; borrowed until the loan ends */
    uint64_t offset_bytes;  /* set by the call: where a view starts in `memory` */
} clpool_loan_item;

/* A flag of clpool_loan_begin, for libraries that take no offset: each view gets a cl_mem of its own, and every
 * `offset_bytes` is 0. That is a sub-buffer, or else a copy on the device, which goes back into the view when the loan
 * ends. Items may then not overlap in part if either is written. */
enum { CLPOOL_NO_OFFSETS = 8 };

/* Lends up to CLPOOL_MAX_ARGS items to outside code. `*queue` is the caller's queue, or null to borrow one of the
 * pool's; what is enqueued there from now on runs after the pool's earlier work on the items. The call waits only
 * until that work has been handed to the driver. No lock is held during the loan, and work that conflicts with it
 * is refused with CLPOOL_ERROR_BUSY. */
CLPOOL_API clpool_status clpool_loan_begin(clpool_pool *pool, clpool_loan_item *items, uint32_t count, uint32_t stride,
                                           struct _cl_command_queue **queue, uint32_t flags, const char *label,
                                           clpool_loan **loan, clpool_error *error);

/* Takes the items back and, if that is accepted, releases the handle. Later work on them waits for everything
 * enqueued on the loan's queue before this call, and for the submission's wait_events: pass the outside code's
 * event there, so that its failure is seen. Other work does not wait. clpool_release ends a loan too, but may not
 * call the driver, so it may also cover what is enqueued in the moments after it. */
CLPOOL_API clpool_status clpool_loan_end(clpool_loan *loan, const clpool_submit *submit, clpool_op **op,
                                         clpool_error *error);

/* Hands out a pooled cl_mem of at least `bytes`, in the place of clCreateBuffer, with undefined contents. What is
 * enqueued on `queue` from now on may use it, and another queue once that has been ordered after this point. `queue` is
 * the caller's, of the pool's context. The memory counts against the budget, appears in leak reports, and can be
 * adopted; it has no guard. The call waits as clpool_loan_begin does, if the memory comes with the pool's own work in
 * flight. */
CLPOOL_API clpool_status clpool_mem_acquire(clpool_pool *pool, uint64_t bytes, struct _cl_command_queue *queue,
                                            uint32_t flags, const char *label, struct _cl_mem **memory,
                                            clpool_error *error);

/* Gives it back, in the place of clReleaseMemObject. Nothing else writes the memory until all that is on `queue` now
 * has ended, but later commands of that queue may have it at once. Null is the queue that it was acquired on. Release any
 * sub-buffers of it first. The call ignores a null `memory`, and works on a failed or closed pool. After a refusal the
 * memory is still the caller's. It waits for no work, unless the caller has released an earlier queue unfinished: this
 * call and clpool_mem_acquire may drop the last reference to that, at which some drivers wait for it. */
CLPOOL_API clpool_status clpool_mem_release(clpool_pool *pool, struct _cl_mem *memory, struct _cl_command_queue *queue,
                                            clpool_error *error);

/* Gives an event, which the caller releases, for the end of the operation on the device; a download's bytes may
 * reach ordinary host memory later. Waits only until the operation has been handed to the driver. */
CLPOOL_API clpool_status clpool_op_event(clpool_op *op, uint64_t timeout_ns, struct _cl_event **event,
                                         clpool_error *error);

/* ---- Looking inside --------------------------------------------------------------------------------------- */

/* All of these work on a closed or failed pool. Those that write text cut it to `capacity` with its terminator,
 * and set `length`, which may be null, to its full length. */

typedef struct clpool_stats {
    uint32_t size;
    uint32_t workers; /* copy threads started */
    /* Device memory: reserved = live + cached + retiring. */
    uint64_t budget;
    uint64_t reserved_bytes;
    uint64_t live_bytes;
    uint64_t cached_bytes;
    uint64_t retiring_bytes;  /* on its way back to the driver */
    uint64_t requested_bytes; /* the part of live_bytes that was asked for; the rest is waste */
    uint64_t peak_reserved_bytes;
    uint64_t peak_requested_bytes;
    uint64_t hits;      /* buffers and images served from the cache, or carved from a slab */
    uint64_t busy_hits; /* those of them that inherited work in flight */
    uint64_t misses;    /* those for which the driver had to allocate */
    uint64_t evictions; /* slabs and images given back to the driver */
    /* Pinned host memory. */
    uint64_t staging_live_bytes;
    uint64_t staging_reserved_bytes;
    uint64_t ring_bytes;
    uint64_t memory_objects_created; /* every cl_mem: slabs, images, sub-buffers and pinned memory */
    /* Work. */
    uint64_t operations;
    uint64_t operations_in_flight;
    uint64_t uploaded_bytes;
    uint64_t downloaded_bytes;
    uint64_t stalls; /* calls that waited for earlier work, or would have */
    /* Programs. */
    uint64_t programs_compiled;
    uint64_t programs_loaded; /* from the disk cache */
    uint64_t streams;         /* command queues made so far for the pool's work */
    /* Slabs and moves. The pool's own moves count as neither operations nor transfers above. */
    uint64_t device_allocations; /* slabs and images that the driver has made */
    uint64_t moved_bytes;        /* copied within the device */
    uint64_t spill_budget;
    uint64_t spilled_bytes;        /* of buffers that are not on the device now, and so not live */
    uint64_t spill_reserved_bytes; /* host memory that is held for them */
    uint64_t written_back_bytes;   /* moved to that memory so far */
    uint64_t fetched_bytes;        /* moved back from it so far */
    /* Host memory. */
    uint64_t bounce_bytes; /* ordinary memory for copied sources and copies between pools */
    uint64_t host_bytes;   /* that, and all that is reserved for staging, rings and spilling */
    /* The caller's memory, and the routes that it has taken so far. */
    uint64_t registered_budget;
    uint64_t registered_bytes; /* of registrations whose tokens are not yet due */
    uint64_t staged_bytes;     /* copied to or from the rings */
    uint64_t pinned_bytes;     /* moved from or to memory that was registered, or pinned for the operation */
    uint64_t wrapped_bytes;    /* of host arrays that kernels used where they lay; they count as moved too */
    uint64_t merged_launches;  /* those that joined the transfers of an earlier one */
    /* With `timing`, the sums of clpool_times over all the work that has ended. Commands may have run at once. */
    uint64_t upload_ns;
    uint64_t kernel_ns;
    uint64_t download_ns;
    uint64_t copy_ns;
} clpool_stats;

/* Takes constant time and never waits behind a submission. It does not stand in for a wait: even when nothing is in
 * flight, read results only after a wait, a poll or a token has told of them. */
CLPOOL_API clpool_status clpool_pool_stats(clpool_pool *pool, clpool_stats *stats, clpool_error *error);

typedef struct clpool_class_stats {
    uint64_t class_bytes;
    uint64_t live_blocks;
    uint64_t cached_blocks;
    uint64_t waste_bytes; /* in live blocks, beyond what was asked for */
    uint64_t hits;
    uint64_t misses;
} clpool_class_stats;

/* Sets `count` to the number of buffer size classes ever used, and describes the smallest `capacity` of them. */
CLPOOL_API clpool_status clpool_pool_class_stats(clpool_pool *pool, clpool_class_stats *classes, uint32_t capacity,
                                                 uint32_t stride, uint32_t *count, clpool_error *error);

/* One JSON object: "device", "label", the fields of clpool_stats, "classes", an array of clpool_class_stats,
 * and "holders" and "peak_holders". Those two are arrays of {"label", "bytes"}, the largest first, for the buffers
 * and images that are held now and that were at the peak. The label of those that have none is null. */
CLPOOL_API clpool_status clpool_pool_stats_json(clpool_pool *pool, char *text, uint64_t capacity, uint64_t *length,
                                                clpool_error *error);

/* Walks the pool's lists and checks its accounts; CLPOOL_ERROR_CORRUPT names what is wrong. For tests. */
CLPOOL_API clpool_status clpool_pool_validate(clpool_pool *pool, clpool_error *error);

typedef struct clpool_leaks {
    uint32_t size;
    uint32_t reserved;
    uint64_t pools;
    uint64_t buffers; /* views included */
    uint64_t images;
    uint64_t samplers;
    uint64_t staging_regions;
    uint64_t kernels;
    uint64_t operations;
    uint64_t mappings;
    uint64_t loans;
    uint64_t tokens; /* not yet returned, or not yet drained */
    uint64_t registrations;
    uint64_t mems; /* from clpool_mem_acquire */
} clpool_leaks;

/* A point in time for the next two functions' `since`; 0 is the start of the process. */
CLPOOL_API uint64_t clpool_leak_checkpoint(void);

/* Counts the handles and tokens made since a checkpoint and still live: the children of `pool`, or with null all
 * in the process. If there are any, gives CLPOOL_ERROR_LEAK with the report as its message. `leaks` may be null. */
CLPOOL_API clpool_status clpool_leak_check(clpool_pool *pool, uint64_t since, clpool_leaks *leaks, clpool_error *error);

/* Writes the whole report, a line for each with its kind, type, size and label; empty if nothing is live. */
CLPOOL_API clpool_status clpool_leak_report(clpool_pool *pool, uint64_t since, char *text, uint64_t capacity,
                                            uint64_t *length, clpool_error *error);

#ifdef __cplusplus
}
#endif

/* ---- Shorthand for C and C++; no binding needs it --------------------------------------------------------- */

#define CLPOOL_VECTOR_OF(scalar, lanes) ((clpool_type)(scalar) + 256u * (clpool_type)(lanes))
#define CLPOOL_RECORD_OF(bytes) ((clpool_type)CLPOOL_RECORD + 256u * (clpool_type)(bytes))

/* Labels: "file.c:12", and "weights at file.c:12". */
#define CLPOOL_QUOTE_(text) #text
#define CLPOOL_LINE_(line) CLPOOL_QUOTE_(line)
#define CLPOOL_HERE __FILE__ ":" CLPOOL_LINE_(__LINE__)
#define CLPOOL_AT(name) name " at " CLPOOL_HERE

/* clang-format off */
#define CLPOOL_SCALARS_                                                                                                \
    CLPOOL_SCALAR_(char, CLPOOL_CHAR)                                                                                  \
    CLPOOL_SCALAR_(signed char, CLPOOL_CHAR) CLPOOL_SCALAR_(unsigned char, CLPOOL_UCHAR)                               \
    CLPOOL_SCALAR_(short, CLPOOL_SHORT) CLPOOL_SCALAR_(unsigned short, CLPOOL_USHORT)                                  \
    CLPOOL_SCALAR_(int, CLPOOL_INT) CLPOOL_SCALAR_(unsigned, CLPOOL_UINT)                                              \
    CLPOOL_SCALAR_(long, CLPOOL_LONG) CLPOOL_SCALAR_(unsigned long, CLPOOL_ULONG)                                      \
    CLPOOL_SCALAR_(long long, CLPOOL_LONG) CLPOOL_SCALAR_(unsigned long long, CLPOOL_ULONG)                            \
    CLPOOL_SCALAR_(float, CLPOOL_FLOAT) CLPOOL_SCALAR_(double, CLPOOL_DOUBLE)
/* clang-format on */

/* What the macros below point to lives, in C, to the end of the block. In C++ it lives until the same thread comes to
 * that use of the macro again, and fields must be named in their order. */
#if defined(__cplusplus) && __cplusplus >= 201103L
#pragma GCC system_header /* Fields that are left out, or named before C++20, would be warned of. */
extern "C++" {
template <int use, class T> static inline T *clpool_keep_(const T &value) {
    static thread_local T kept;
    return &(kept = value);
}
template <unsigned n> static inline const clpool_arg *clpool_first_(const clpool_arg (&args)[n]) {
    return args;
}
template <unsigned n> char (&clpool_counter_(const clpool_arg (&args)[n]))[n];
template <class T, bool is_enum = __is_enum(T)> struct clpool_type_of_ {
    static constexpr clpool_type value = CLPOOL_RECORD_OF(sizeof(T));
};
#define CLPOOL_SCALAR_(T, type)                                                                                        \
    template <> struct clpool_type_of_<T> { static constexpr clpool_type value = type; };
CLPOOL_SCALARS_
/* A plain enum counts as int, as its constants do in C, though the compiler may store it as unsigned. */
template <class T, unsigned bytes = sizeof(T), class Promoted = int>
struct clpool_enum_type_ : clpool_type_of_<__underlying_type(T)> {};
template <class T> struct clpool_enum_type_<T, sizeof(int), decltype(+T())> : clpool_type_of_<int> {};
template <class T> struct clpool_type_of_<T, true> : clpool_enum_type_<T> {};
template <class T> struct clpool_type_of_<volatile T, false> : clpool_type_of_<T> {};
template <class T> clpool_type_of_<T> clpool_typed_(const T &value);
}
#define CLPOOL_TYPE_(value_) decltype(clpool_typed_(value_))::value
#define CLPOOL_POINTER_(value) clpool_keep_<__COUNTER__>(value)
/* Clang warns of fields that are left out even in a system header's macro, at the closing brace. Within another macro's
 * argument, its pragmas hold only if nothing is expanded between them and that brace. */
#ifdef __clang__
/* clang-format off */
#define CLPOOL_DESCRIPTOR_(type, ...)                                                                                  \
    clpool_keep_<__COUNTER__>(__extension__ type{.size = sizeof(type), __VA_ARGS__                                     \
    _Pragma("clang diagnostic push") _Pragma("clang diagnostic ignored \"-Wmissing-field-initializers\"") }            \
    _Pragma("clang diagnostic pop"))
/* clang-format on */
#else
#define CLPOOL_DESCRIPTOR_(type, ...) clpool_keep_<__COUNTER__>(__extension__ type{.size = sizeof(type), __VA_ARGS__})
#endif
#define CLPOOL_ARG_(kind, access, type, flags, handle, data, count)                                                    \
    (clpool_arg{kind, access, type, flags, handle, data, static_cast<uint64_t>(count)})
#define CLPOOL_ARGS_(...) clpool_first_({__VA_ARGS__}), sizeof(clpool_counter_({__VA_ARGS__})), sizeof(clpool_arg)
#else
/* clang-format off */
#define CLPOOL_SCALAR_(T, type) T: (clpool_type)(type), /* NOLINT(bugprone-macro-parentheses): T is a type */
/* clang-format on */
#define CLPOOL_TYPE_(value) _Generic((value), CLPOOL_SCALARS_ default : CLPOOL_RECORD_OF(sizeof(value)))
#define CLPOOL_POINTER_(value) ((__typeof__(value)[]){value})
#define CLPOOL_DESCRIPTOR_(type, ...) (&(type){.size = sizeof(type), __VA_ARGS__})
#define CLPOOL_ARG_(kind, access, type, flags, handle, data, count)                                                    \
    ((clpool_arg){kind, access, type, flags, handle, data, (uint64_t)(count)})
#define CLPOOL_ARGS_(...) CLPOOL_ARRAY(((const clpool_arg[]){__VA_ARGS__}))
#endif

/* Pointers to descriptors with their size set: CLPOOL_RANGE(.global = {n}). */
#define CLPOOL_CONFIG(...) CLPOOL_DESCRIPTOR_(clpool_config, __VA_ARGS__)
#define CLPOOL_FOOTPRINT(...) CLPOOL_DESCRIPTOR_(clpool_footprint, __VA_ARGS__)
#define CLPOOL_HOST(...) CLPOOL_DESCRIPTOR_(clpool_host, __VA_ARGS__)
#define CLPOOL_IMAGE_FORMAT(...) CLPOOL_DESCRIPTOR_(clpool_image_format, __VA_ARGS__)
#define CLPOOL_RANGE(...) CLPOOL_DESCRIPTOR_(clpool_range, __VA_ARGS__)
#define CLPOOL_RECT(...) CLPOOL_DESCRIPTOR_(clpool_rect, __VA_ARGS__)
#define CLPOOL_SAMPLER_MODE(...) CLPOOL_DESCRIPTOR_(clpool_sampler_mode, __VA_ARGS__)
#define CLPOOL_SOURCE(...) CLPOOL_DESCRIPTOR_(clpool_source, __VA_ARGS__)
#define CLPOOL_SUBMIT(...) CLPOOL_DESCRIPTOR_(clpool_submit, __VA_ARGS__)

/* An array as the three arguments `items, count, stride`. */
#define CLPOOL_ARRAY(array) (array), (uint32_t)(sizeof(array) / sizeof *(array)), (uint32_t)sizeof *(array)

/* The element type of an expression, which is not evaluated: a scalar's own, and otherwise a record of its size. This
 * and the macros that use it need C11. */
#define CLPOOL_TYPE_OF(value) CLPOOL_TYPE_(value)

/* Kernel arguments. Values and host arrays have their C type, which the launch checks against the kernel's. */
#define CLPOOL_BUFFER(buffer) CLPOOL_ARG_(CLPOOL_ARG_BUFFER, 0, 0, 0, buffer, 0, 0)
#define CLPOOL_IMAGE(image) CLPOOL_ARG_(CLPOOL_ARG_IMAGE, 0, 0, 0, image, 0, 0)
#define CLPOOL_SAMPLER(sampler) CLPOOL_ARG_(CLPOOL_ARG_SAMPLER, 0, 0, 0, sampler, 0, 0)
#define CLPOOL_LOCAL(type, count) CLPOOL_ARG_(CLPOOL_ARG_LOCAL, 0, type, 0, 0, 0, count)
#define CLPOOL_VALUE(value) CLPOOL_VALUE_AS(CLPOOL_TYPE_OF(value), value)
#define CLPOOL_VALUE_AS(type, value) CLPOOL_ARG_(CLPOOL_ARG_VALUE, 0, type, 0, 0, CLPOOL_POINTER_(value), 0)
#define CLPOOL_HOST_ARG_(access, flags, data, count)                                                                   \
    CLPOOL_ARG_(CLPOOL_ARG_HOST, access, CLPOOL_TYPE_OF(*(data)), flags, 0, data, count)
#define CLPOOL_IN(data, count) CLPOOL_HOST_ARG_(CLPOOL_READ, 0, data, count)
#define CLPOOL_IN_LENT(data, count) CLPOOL_HOST_ARG_(CLPOOL_READ, CLPOOL_LENT, data, count)
#define CLPOOL_OUT(data, count) CLPOOL_HOST_ARG_(CLPOOL_WRITE, 0, data, count)
#define CLPOOL_IN_OUT(data, count) CLPOOL_HOST_ARG_(CLPOOL_READ_WRITE, 0, data, count)

/* A list of kernel arguments as the three `args, count, stride` of the call that it is written in. */
#define CLPOOL_ARGS(...) CLPOOL_ARGS_(__VA_ARGS__)

#endif
