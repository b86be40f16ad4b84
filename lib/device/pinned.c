/* There are two ways to pin. Mapping a CL_MEM_ALLOC_HOST_PTR buffer works on every driver, but takes a
 * command, and on NVIDIA as much device memory. Wrapping our own pages in a CL_MEM_USE_HOST_PTR buffer takes
 * neither. A wrapper is never mapped or used in a command, since the driver would then give it a copy on the
 * device, and might write that over the pages. */
#include "lib/device/pinned.h"

#include "lib/base/host_alloc.h"
#include "lib/base/pages.h"
#include "lib/device/memory_object.h"

#include <sys/mman.h>

#define HUGE_PAGE_BYTES (2 * MIB)
#define MEM_FORCE_HOST_MEMORY_INTEL ((cl_mem_flags)1 << 20)

static const char pinning[] = "pinning host memory";

/* ---- Wrapping ---- */

/* A driver may destroy a wrapper after its release has returned, and may unpin the pages after its destructor
 * callback. So the release and the callback have a reference each, and the later one unmaps. */
struct wrapped_pages {
    atomic_uint references;
    void *address;
    uint64_t bytes;
};

static struct wrapped_pages *pages_create(const struct device *device, uint64_t bytes, uint64_t alignment) {
    struct wrapped_pages *pages = host_alloc(sizeof *pages);
    if (!pages)
        return NULL;
    void *address = pages_map(bytes, alignment);
    if (!address) {
        host_free(pages);
        return NULL;
    }
    if (bytes >= HUGE_PAGE_BYTES)
        (void)madvise(address, bytes, MADV_HUGEPAGE);
    /* After a fork, copy-on-write could give the process new pages while the device kept the old ones. */
    if (!device->traits.runs_on_host_threads)
        (void)madvise(address, bytes, MADV_DONTFORK);
    *pages = (struct wrapped_pages){.references = 1, .address = address, .bytes = bytes};
    return pages;
}

static void pages_release(struct wrapped_pages *pages) {
    if (atomic_fetch_sub(&pages->references, 1) > 1)
        return;
    munmap(pages->address, pages->bytes);
    host_free(pages);
}

static void CL_CALLBACK on_wrapper_destroyed(cl_mem wrapper, void *pages) {
    (void)wrapper;
    pages_release(pages);
}

static cl_int retain_for_wrapper(struct wrapped_pages *pages, cl_mem wrapper) {
    cl_int code = clSetMemObjectDestructorCallback(wrapper, on_wrapper_destroyed, pages);
    if (code == CL_SUCCESS)
        atomic_fetch_add(&pages->references, 1);
    return code;
}

/* Most of the price of pinning is faulting the pages in, which would otherwise happen under the driver's
 * lock. Returns false if it was cancelled. */
static bool pages_touch(const struct wrapped_pages *pages, const atomic_bool *is_cancelled) {
    for (uint64_t at = 0, step = system_page_bytes(); at < pages->bytes; at += step) {
        if (is_cancelled && atomic_load_explicit(is_cancelled, memory_order_relaxed))
            return false;
        ((volatile char *)pages->address)[at] = 0;
    }
    return true;
}

static clpool_status pin_by_wrapping(struct device *device, uint64_t alignment,
                                     const atomic_bool *is_cancelled, struct pinned *pinned,
                                     clpool_error *error) {
    struct wrapped_pages *pages = pinned->pages = pages_create(device, pinned->bytes, alignment);
    if (!pages)
        return FAIL_HOST_MEMORY(error, "a pinned slab");
    if (!device->traits.runs_on_host_threads && !pages_touch(pages, is_cancelled)) {
        pages_release(pages);
        return FAIL(error, CLPOOL_ERROR_CLOSED, "the pool is closed");
    }
    pinned->address = pages->address;
    cl_int code;
    cl_mem made = clCreateBuffer(device->context, CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, pages->bytes,
                                 pages->address, &code);
    /* A driver that wraps in place has nothing to unpin, and a late callback would keep the pages from the
     * next request. */
    if (code == CL_SUCCESS && !device->traits.wraps_in_place)
        code = retain_for_wrapper(pages, made);
    clpool_status status = memory_keep_if_sound(device, made, code, pinning, &pinned->memory, error);
    if (status != CLPOOL_OK)
        pages_release(pages);
    return status;
}

/* ---- Mapping ---- */

static clpool_status pin_by_mapping(struct device *device, uint64_t alignment, struct pinned *pinned,
                                    clpool_error *error) {
    /* Drivers promise no alignment for a mapping, so spare bytes let us choose the start. */
    bool has_spare = pinned->bytes + alignment <= device->info.max_buffer_bytes;
    uint64_t bytes = pinned->bytes + (has_spare ? alignment : 0);
    cl_int code;
    cl_event event;
    cl_mem_flags on_host =
        CL_MEM_ALLOC_HOST_PTR | (device->traits.must_force_host_memory ? MEM_FORCE_HOST_MEMORY_INTEL : 0);
    cl_mem made = clCreateBuffer(device->context, CL_MEM_READ_WRITE | on_host, bytes, NULL, &code);
    TRY(driver_check(error, code, pinning));
    pinned->mapped = clEnqueueMapBuffer(device->service_queue, made, CL_FALSE, CL_MAP_READ | CL_MAP_WRITE, 0,
                                        bytes, 0, NULL, &event, &code);
    code = memory_await_service(code, &event);
    if (code == CL_SUCCESS && !has_spare && (uintptr_t)pinned->mapped % PINNED_ALIGNMENT)
        code = CL_OUT_OF_RESOURCES;
    if (code != CL_SUCCESS && pinned->mapped)
        memory_unmap(device, made, pinned->mapped);
    pinned->address = (char *)round_up((uintptr_t)pinned->mapped, has_spare ? alignment : 1);
    return memory_keep_if_sound(device, made, code, pinning, &pinned->memory, error);
}

clpool_status pinned_create(struct device *device, uint64_t bytes, uint64_t alignment,
                            const atomic_bool *is_cancelled, struct pinned *pinned, clpool_error *error) {
    ASSERT(bytes > 0 && bytes <= device->info.max_buffer_bytes);
    *pinned = (struct pinned){.bytes = bytes};
    return device->traits.pins_wrapped_pages ? pin_by_wrapping(device, alignment, is_cancelled, pinned, error)
                                             : pin_by_mapping(device, alignment, pinned, error);
}

void pinned_release(struct device *device, const struct pinned *pinned) {
    ASSERT(pinned->memory && !pinned->mapped != !pinned->pages);
    memory_release(device, pinned->memory, pinned->mapped);
    if (pinned->pages)
        pages_release(pinned->pages);
}
