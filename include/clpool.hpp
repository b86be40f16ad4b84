/* clpool for C++17: owning handles, typed buffers, a variadic launch and exceptions, all over clpool.h.
 * SPDX-License-Identifier: MIT
 *
 * The contract is that of clpool.h, with these additions.
 *
 * Errors.      Any status but CLPOOL_OK is thrown as a clpool::error. No destructor throws, and the library is
 *              given no callback, so no exception can cross it.
 * Handles.     Each class owns one handle, and can be moved but not copied. get() gives it to the C functions.
 * Host memory. A range is anything with std::data and std::size. A call that is lent one returns a `lending`, whose
 *              destructor waits for the work. So declare the memory first, and no exception or early return can free
 *              it under the device. Lending a temporary does not compile.
 * Labels.      A handle that is given no label gets the file and line that made it.
 */
#ifndef CLPOOL_HPP
#define CLPOOL_HPP

#include "clpool.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cstddef>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace clpool {

/* ---- Errors and labels ------------------------------------------------------------------------------------ */

/* A clpool_error; what() is its message. */
class error : public std::runtime_error {
  public:
    error(clpool_status status, const std::string &message, int32_t cl_code = 0, int32_t argument = -1)
        : std::runtime_error(message), status_(status), cl_code_(cl_code), argument_(argument) {}

    clpool_status status() const noexcept { return status_; }
    int32_t cl_code() const noexcept { return cl_code_; }
    int32_t argument() const noexcept { return argument_; }

  private:
    clpool_status status_;
    int32_t cl_code_;
    int32_t argument_;
};

/* For calls of the C functions: check(clpool_pool_validate(pool.get(), &record), record). */
inline void check(clpool_status status, const clpool_error &record) {
    if (status != CLPOOL_OK)
        throw error(status, record.message, record.cl_code, record.argument);
}

/* A parameter that names a handle in leak reports. It borrows its text, so do not store one. */
class label {
  public:
    label(const char *text) noexcept : text_(text) {}
    label(const std::string &text) noexcept : text_(text.c_str()) {}

    static label here(const char *file = __builtin_FILE(), unsigned line = __builtin_LINE()) noexcept {
        return {file, line};
    }

    const char *c_str() const noexcept { return site_[0] ? site_.data() : text_; }

  private:
    /* A long path keeps its end, which says the most. */
    label(std::string_view file, unsigned line) noexcept {
        constexpr size_t most = sizeof site_ - sizeof ":4294967295";
        char *end = std::copy(file.end() - std::min(file.size(), most), file.end(), site_.data());
        *end++ = ':';
        std::to_chars(end, &site_.back(), line);
    }

    const char *text_ = nullptr;
    std::array<char, 128> site_{};
};

/* ---- Element types ---------------------------------------------------------------------------------------- */

/* OpenCL's half, as its bits. cl_half cannot stand for it, being the same C++ type as cl_ushort. */
struct half {
    uint16_t bits;
};

/* OpenCL's vector of N lanes. With three it is the only way to say so, since cl_float3 is cl_float4. */
template <class T, size_t N> struct alignas(sizeof(T) * (N == 3 ? 4 : N)) vec {
    static_assert(N == 2 || N == 3 || N == 4 || N == 8 || N == 16, "a vector has 2, 3, 4, 8 or 16 lanes");
    T s[N];
};

namespace detail {

template <class T, class = void> struct natural_type : clpool_type_of_<T> {};

/* cl_float4 and its kin are known by their shape, so that the OpenCL headers may come before or after this one. */
template <class T, class Lanes = decltype(T::s), size_t N = std::extent_v<Lanes>>
using if_cl_vector = std::enable_if_t<std::is_union_v<T> && std::is_arithmetic_v<std::remove_extent_t<Lanes>> &&
                                      alignof(T) == sizeof(Lanes) && (N == 2 || N == 4 || N == 8 || N == 16)>;
template <class T> struct natural_type<T, if_cl_vector<T>> {
    using lanes = decltype(T::s);
    static constexpr clpool_type value =
        CLPOOL_VECTOR_OF(clpool_type_of_<std::remove_extent_t<lanes>>::value, std::extent_v<lanes>);
};

} // namespace detail

/* Scalars, enums and OpenCL's vectors have their own type, and any other T is a record. Specialise this to say
 * otherwise: template <> inline constexpr clpool_type clpool::element_type<Meters> = CLPOOL_FLOAT; */
template <class T> inline constexpr clpool_type element_type = detail::natural_type<T>::value;
template <> inline constexpr clpool_type element_type<half> = CLPOOL_HALF;
template <class T, size_t N>
inline constexpr clpool_type element_type<vec<T, N>> = CLPOOL_VECTOR_OF(element_type<T>, N);

namespace detail {

constexpr size_t bytes_of(clpool_type type) {
    constexpr size_t scalar_bytes[] = {0, 1, 1, 2, 2, 4, 4, 8, 8, 2, 4, 8};
    size_t scalar = type % 256, multiple = type / 256;
    if (scalar >= CLPOOL_RECORD)
        return scalar == CLPOOL_RECORD ? multiple : 0;
    return scalar_bytes[scalar] * (multiple == 3 ? 4 : std::max<size_t>(multiple, 1));
}

template <class T> constexpr clpool_type type_of() {
    static_assert(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T> && !std::is_same_v<T, bool>,
                  "the device takes only trivially copyable types, and neither pointers nor bool");
    static_assert(bytes_of(element_type<T>) == sizeof(T), "clpool::element_type<T> does not have the size of T");
    return element_type<T>;
}

inline std::string name_of(clpool_type type) {
    char name[CLPOOL_MAX_NAME];
    clpool_type_name(type, name, sizeof name);
    return name;
}

template <class... Parameters, class... Values> void call(clpool_status (*function)(Parameters...), Values... values) {
    clpool_error record;
    check(function(values..., &record), record);
}

/* Calls a function whose last parameter but the error receives a handle. */
template <class Raw, class Function, class... Values> Raw *make(Function function, Values... values) {
    Raw *raw = nullptr;
    call(function, values..., &raw);
    return raw;
}

template <class Struct> Struct sized() {
    Struct blank{};
    blank.size = sizeof blank;
    return blank;
}

template <class Struct, class Function, class... Values> Struct query(Function function, Values... values) {
    auto answer = sized<Struct>();
    call(function, values..., &answer);
    return answer;
}

/* ---- Handles ---------------------------------------------------------------------------------------------- */

struct release {
    void operator()(void *raw) const noexcept { clpool_release(raw); }
};

struct close_and_release {
    void operator()(clpool_pool *raw) const noexcept {
        clpool_pool_close(raw, nullptr);
        clpool_release(raw);
    }
};

struct wait_and_release {
    bool is_lent = false;
    void operator()(clpool_op *raw) const noexcept {
        if (is_lent)
            clpool_op_wait(raw, CLPOOL_FOREVER, nullptr);
        clpool_release(raw);
    }
};

} // namespace detail

/* The base of the classes below, and the owner for any other kind: handle<clpool_image> image(raw). One that is
 * default-constructed or moved from is empty. */
template <class Raw, class End = detail::release> class handle {
  public:
    handle() = default;
    explicit handle(Raw *owned, End end = {}) noexcept : raw_(owned, end) {}

    Raw *get() const noexcept { return raw_.get(); }
    explicit operator bool() const noexcept { return get() != nullptr; }

    /* Does now what the destructor would. */
    void reset() noexcept { raw_.reset(); }

    /* Gives the caller the handle, and the destructor's duties with it. */
    [[nodiscard]] Raw *detach() noexcept { return raw_.release(); }

  private:
    std::unique_ptr<Raw, End> raw_;
};

/* Submitted work, which goes on if this is destroyed. */
class operation : public handle<clpool_op, detail::wait_and_release> {
  public:
    using handle::handle;

    void wait() const { detail::call(clpool_op_wait, get(), CLPOOL_FOREVER); }

    /* Tells whether it has retired by then. */
    [[nodiscard]] bool wait_for(std::chrono::nanoseconds timeout) const {
        clpool_error record;
        clpool_status status = clpool_op_wait(get(), static_cast<uint64_t>(std::max(timeout, {}).count()), &record);
        if (status != CLPOOL_PENDING)
            check(status, record);
        return status == CLPOOL_OK;
    }

    [[nodiscard]] bool done() const { return wait_for({}); }

    /* Waits too. The pool needs `timing`. */
    clpool_times times() const { return detail::query<clpool_times>(clpool_op_times, get(), CLPOOL_FOREVER); }
};

/* An operation that was lent host memory. It waits for its work when it is destroyed or assigned to, also after it
 * has been moved into a plain operation; so not in a release function, which may not wait. Only wait() reports a
 * failure, so call that before reading the results. */
class [[nodiscard]] lending : public operation {
  public:
    lending() = default;
    explicit lending(clpool_op *owned) noexcept : operation(owned, {true}) {}
};

/* ---- Pools ------------------------------------------------------------------------------------------------ */

/* The destructor closes the pool, which waits for all work. Only close() and finish() report a failure. */
class pool : public handle<clpool_pool, detail::close_and_release> {
  public:
    /* Unlike the other classes, it is not empty by default, but opens the best device. */
    explicit pool(const clpool_config *config = nullptr, const label &name = label::here()) {
        auto named = config ? *config : detail::sized<clpool_config>();
        if (!named.label)
            named.label = name.c_str();
        *this = pool(detail::make<clpool_pool>(clpool_pool_open, &named));
    }
    explicit pool(clpool_pool *owned) noexcept : handle(owned) {}

    void finish() const { detail::call(clpool_pool_finish, get(), CLPOOL_FOREVER); }
    void close() const { detail::call(clpool_pool_close, get()); }

    clpool_stats stats() const { return detail::query<clpool_stats>(clpool_pool_stats, get()); }
    clpool_device_info device() const {
        return detail::query<clpool_device_info>(clpool_pool_describe, get(), nullptr);
    }
    clpool_pool_info info() const {
        auto answer = detail::sized<clpool_pool_info>();
        detail::call(clpool_pool_describe, get(), &answer, nullptr);
        return answer;
    }
};

/* A line for each thing in the process that was made since a clpool_leak_checkpoint and is live; else empty. */
inline std::string leak_report(uint64_t since = 0) {
    std::string report;
    /* The report may grow between the call that measures it and the one that writes it. */
    for (uint64_t length = 0;;) {
        detail::call(clpool_leak_report, nullptr, since, report.data(), report.size() + 1, &length);
        bool fits = length <= report.size();
        report.resize(length);
        if (fits)
            return report;
    }
}

/* ---- Host memory ------------------------------------------------------------------------------------------ */

/* A range of memory that something else owns. It is the one temporary that may be lent: out(span(pointer, count)). */
template <class T> class span {
  public:
    span(T *data, size_t size) noexcept : data_(data), size_(size) {}

    T *data() const noexcept { return data_; }
    size_t size() const noexcept { return size_; }

  private:
    T *data_;
    size_t size_;
};

/* Pinned host memory. Work keeps it alive, so nothing waits when it or its operations are destroyed. */
template <class T> class staging : public handle<clpool_staging> {
  public:
    staging() = default;
    staging(const pool &from, size_t count, const label &name = label::here()) : size_(count) {
        clpool_staging *raw = nullptr;
        detail::call(clpool_staging_acquire, from.get(), detail::type_of<T>(), count, 0U, name.c_str(), &raw, &data_);
        handle::operator=(handle(raw));
    }

    T *data() const noexcept { return *this ? static_cast<T *>(data_) : nullptr; }
    size_t size() const noexcept { return *this ? size_ : 0; }
    T *begin() const noexcept { return data(); }
    T *end() const noexcept { return data() + size(); }
    T &operator[](size_t index) const noexcept { return data()[index]; }

    /* Waits until the host may read it (CLPOOL_READ), or change it too. */
    void wait(uint32_t access = CLPOOL_WRITE) const {
        detail::call(clpool_staging_wait, get(), access, CLPOOL_FOREVER);
    }

  private:
    void *data_ = nullptr;
    size_t size_ = 0;
};

/* What in, lent, out and in_out give. It refers to its range, so write it in the call that takes it. */
template <class T, bool is_lent> struct host_array {
    clpool_host host;
    uint32_t access;
};

namespace detail {

template <class Range> using pointee = std::remove_pointer_t<decltype(std::data(std::declval<Range &>()))>;
template <class Range> using element = std::remove_cv_t<pointee<Range>>;
template <class Range> using bare = std::remove_cv_t<std::remove_reference_t<Range>>;
template <class Range> inline constexpr bool is_staging = std::is_same_v<bare<Range>, staging<element<Range>>>;

template <class Range>
using if_lendable = std::enable_if_t<std::is_lvalue_reference_v<Range> ||
#ifdef __cpp_lib_ranges
                                     std::ranges::enable_borrowed_range<bare<Range>> ||
#endif
                                     std::is_same_v<bare<Range>, span<pointee<Range>>>>;
template <class Range> using if_writable = std::enable_if_t<!std::is_const_v<pointee<Range>>, if_lendable<Range>>;

template <bool is_lent, class Range> auto host_array_of(Range &range, uint32_t access) {
    host_array<element<Range>, is_lent && !is_staging<Range>> array{sized<clpool_host>(), access};
    array.host.type = type_of<element<Range>>();
    array.host.data = std::data(range);
    array.host.count = std::size(range);
    if constexpr (is_staging<Range>)
        array.host.staging = range.get();
    else if (is_lent && access == CLPOOL_READ)
        array.host.flags = CLPOOL_LENT;
    return array;
}

template <bool is_lent> using result = std::conditional_t<is_lent, lending, operation>;

} // namespace detail

/* A source that is copied during the call, and one that is lent to save that copy. */
template <class Range> auto in(const Range &range) {
    static_assert(!detail::is_staging<Range>, "a staging region is never copied; pass it as clpool::lent");
    return detail::host_array_of<false>(range, CLPOOL_READ);
}
template <class Range, class = detail::if_lendable<Range>> auto lent(Range &&range) {
    return detail::host_array_of<true>(range, CLPOOL_READ);
}

/* An array of which the kernel writes every element, and one that it changes. Both are lent. */
template <class Range, class = detail::if_writable<Range>> auto out(Range &&range) {
    return detail::host_array_of<true>(range, CLPOOL_WRITE);
}
template <class Range, class = detail::if_writable<Range>> auto in_out(Range &&range) {
    return detail::host_array_of<true>(range, CLPOOL_READ_WRITE);
}

/* ---- Device memory ---------------------------------------------------------------------------------------- */

/* A buffer or a view. As with a pointer, const applies to the handle and not to the elements. A transfer covers the
 * whole of its host range or source, and starts `offset` elements into this buffer. */
template <class T> class buffer : public handle<clpool_buffer> {
    template <class Range> using if_holds = std::enable_if_t<std::is_same_v<detail::element<Range>, T>>;

  public:
    using value_type = T;

    buffer() = default;

    /* The contents are undefined. */
    buffer(const pool &from, size_t count, const label &name = label::here())
        : handle(detail::make<clpool_buffer>(clpool_buffer_acquire, from.get(), type(), count, 0U, name.c_str())),
          size_(count) {}

    /* The range is copied. */
    template <class Range, class = if_holds<const Range>>
    buffer(const pool &from, const Range &range, const label &name = label::here())
        : handle(detail::make<clpool_buffer>(clpool_buffer_from_host, from.get(), type(), in(range).host.data,
                                             std::size(range), name.c_str())),
          size_(std::size(range)) {}

    /* Takes the handle over, and releases it even if it throws because the type is not T's. */
    explicit buffer(clpool_buffer *owned) : handle(owned) {
        auto found = detail::query<clpool_buffer_info>(clpool_buffer_describe, owned);
        if (found.type != type())
            throw error(CLPOOL_ERROR_TYPE,
                        "the buffer holds " + detail::name_of(found.type) + ", not " + detail::name_of(type()));
        size_ = found.count;
    }

    static buffer adopt(const pool &into, _cl_mem *memory, _cl_event *ready = nullptr,
                        const label &name = label::here()) {
        return buffer(
            detail::make<clpool_buffer>(clpool_buffer_adopt, into.get(), memory, type(), ready, name.c_str()));
    }

    size_t size() const noexcept { return *this ? size_ : 0; }

    /* `offset` counts elements of T, and `count` those of U. */
    template <class U = T> buffer<U> view(size_t offset, size_t count, const label &name = label::here()) const {
        return buffer<U>(
            detail::make<clpool_buffer>(clpool_buffer_view, get(), offset, detail::type_of<U>(), count, name.c_str()));
    }

    /* The range is copied, unless it is given as lent(range). */
    template <class Range, class = if_holds<const Range>>
    operation upload(const Range &from, size_t offset = 0, const clpool_submit *submit = nullptr) const {
        return upload(in(from), offset, submit);
    }
    template <bool is_lent>
    detail::result<is_lent> upload(const host_array<T, is_lent> &from, size_t offset = 0,
                                   const clpool_submit *submit = nullptr) const {
        return detail::result<is_lent>(detail::make<clpool_op>(clpool_upload, get(), offset, &from.host, submit));
    }

    template <class Range, class = if_holds<Range>, class = detail::if_writable<Range>>
    auto download(Range &&to, size_t offset = 0, const clpool_submit *submit = nullptr) const {
        clpool_host host = out(to).host;
        return detail::result<!detail::is_staging<Range>>(
            detail::make<clpool_op>(clpool_download, &host, get(), offset, submit));
    }

    /* Downloads all of it, and waits. */
    std::vector<T> to_vector() const {
        std::vector<T> all(size());
        detail::call(clpool_download_wait, all.data(), get(), 0U, all.size());
        return all;
    }

    operation copy_from(const buffer &from, size_t offset = 0, const clpool_submit *submit = nullptr) const {
        return operation(detail::make<clpool_op>(clpool_copy, get(), offset, from.get(), 0U, from.size(), submit));
    }

    operation fill(const T &value, const clpool_submit *submit = nullptr) const {
        return operation(detail::make<clpool_op>(clpool_fill, get(), 0U, size(), &value, sizeof value, submit));
    }

  private:
    static constexpr clpool_type type() { return detail::type_of<T>(); }

    size_t size_ = 0;
};

template <class Range> buffer(const pool &, const Range &) -> buffer<detail::element<const Range>>;
template <class Range> buffer(const pool &, const Range &, const label &) -> buffer<detail::element<const Range>>;

/* ---- Kernels ---------------------------------------------------------------------------------------------- */

/* One to three global sizes, of any integer types: range(width, height).local(16, 16).round_up(). */
class range {
    template <class... Sizes>
    using if_sizes = std::enable_if_t<sizeof...(Sizes) >= 1 && sizeof...(Sizes) <= 3 &&
                                      ((std::is_integral_v<Sizes> || std::is_enum_v<Sizes>)&&...)>;

  public:
    template <class... Sizes, class = if_sizes<Sizes...>> range(Sizes... sizes) {
        raw_.dimensions = sizeof...(sizes);
        set(raw_.global, sizes...);
    }

    template <class... Sizes, class = if_sizes<Sizes...>> [[nodiscard]] range local(Sizes... sizes) const {
        range changed = *this;
        set(changed.raw_.local, sizes...);
        return changed;
    }

    template <class... Sizes, class = if_sizes<Sizes...>> [[nodiscard]] range offset(Sizes... sizes) const {
        range changed = *this;
        set(changed.raw_.offset, sizes...);
        return changed;
    }

    /* See CLPOOL_ROUND_UP: the kernel must check its index. */
    [[nodiscard]] range round_up() const {
        range changed = *this;
        changed.raw_.flags |= CLPOOL_ROUND_UP;
        return changed;
    }

    const clpool_range *get() const noexcept { return &raw_; }

  private:
    template <class... Sizes> void set(uint64_t *to, Sizes... sizes) const {
        if (sizeof...(sizes) != raw_.dimensions)
            throw error(CLPOOL_ERROR_ARGUMENT, "local sizes and offsets need as many dimensions as the global size");
        if (((static_cast<int64_t>(sizes) < 0) || ...))
            throw error(CLPOOL_ERROR_RANGE, "a work size or offset is negative");
        ((*to++ = static_cast<uint64_t>(sizes)), ...);
    }

    clpool_range raw_ = detail::sized<clpool_range>();
};

namespace detail {

inline clpool_arg handle_arg(uint32_t kind, void *raw) {
    return {kind, 0, 0, 0, raw, nullptr, 0};
}

inline clpool_arg to_arg(const clpool_arg &given) {
    return given;
}
inline clpool_arg to_arg(std::nullptr_t) {
    return handle_arg(CLPOOL_ARG_NULL, nullptr);
}
inline clpool_arg to_arg(const handle<clpool_image> &given) {
    return handle_arg(CLPOOL_ARG_IMAGE, given.get());
}
inline clpool_arg to_arg(const handle<clpool_sampler> &given) {
    return handle_arg(CLPOOL_ARG_SAMPLER, given.get());
}
template <class T> clpool_arg to_arg(const buffer<T> &given) {
    return handle_arg(CLPOOL_ARG_BUFFER, given.get());
}

template <class T, bool is_lent> clpool_arg to_arg(const host_array<T, is_lent> &given) {
    const clpool_host &host = given.host;
    return {CLPOOL_ARG_HOST, given.access, host.type, host.flags, host.staging, host.data, host.count};
}

/* Even a std::array is not taken for a value, since the caller more likely forgot to say which way it travels. */
template <class T, class = void> inline constexpr bool is_range = false;
template <class T> inline constexpr bool is_range<T, std::void_t<pointee<T>>> = true;

/* With a deduced result, Clang's complaint names the caller's line. */
template <class T> auto to_arg(const T &value) {
    static_assert(!is_range<T> && !std::is_pointer_v<T>,
                  "pass host memory to a kernel as clpool::in, lent, out or in_out");
    return clpool_arg{CLPOOL_ARG_VALUE, 0, type_of<T>(), 0, nullptr, &value, 0};
}

template <class Argument> inline constexpr bool lends = false;
template <class T> inline constexpr bool lends<host_array<T, true>> = true;

/* A clpool_arg can lend memory too, which only its fields tell. */
inline bool is_lent(const clpool_arg &given) {
    return given.kind == CLPOOL_ARG_HOST && !given.handle && (given.access & CLPOOL_WRITE || given.flags & CLPOOL_LENT);
}

} // namespace detail

/* Local memory for each work-group. */
template <class T> clpool_arg local(size_t count) {
    return {CLPOOL_ARG_LOCAL, 0, detail::type_of<T>(), 0, nullptr, nullptr, count};
}

class kernel : public handle<clpool_kernel> {
  public:
    using handle::handle;

    /* The source may be a file, SPIR-V or a binary, and have options: CLPOOL_SOURCE(.path = "blur.cl"). */
    kernel(const pool &of, const clpool_source *source, const std::string &function, const label &name = label::here())
        : handle(detail::make<clpool_kernel>(clpool_kernel_build, of.get(), source, function.c_str(), name.c_str())) {}

    kernel(const pool &of, const std::string &text, const std::string &function, const std::string &options = {},
           const label &name = label::here()) {
        auto source = detail::sized<clpool_source>();
        source.text = text.c_str();
        source.options = options.c_str();
        *this = kernel(of, &source, function, name);
    }

    static kernel adopt(const pool &into, _cl_kernel *own, const label &name = label::here()) {
        return kernel(detail::make<clpool_kernel>(clpool_kernel_adopt, into.get(), own, name.c_str()));
    }

    clpool_kernel_info info() const {
        auto answer = detail::sized<clpool_kernel_info>();
        detail::call(clpool_kernel_describe, get(), &answer, nullptr, 0U, uint32_t{sizeof(clpool_parameter_info)});
        return answer;
    }

    /* An argument is a buffer, the handle of an image or sampler, a host_array, nullptr, a clpool_arg, or else a value. */
    template <class... Arguments> auto launch(const range &size, const Arguments &...arguments) const {
        return launch_with(nullptr, size, arguments...);
    }

    template <class... Arguments>
    auto launch_with(const clpool_submit *submit, const range &size, const Arguments &...arguments) const {
        const list<sizeof...(arguments)> args{detail::to_arg(arguments)...};
        clpool_op *raw = nullptr;
        submit_list(size, args, submit, &raw);
        if constexpr ((detail::lends<Arguments> || ...))
            return lending(raw);
        else
            return operation(raw, {std::any_of(args.begin(), args.end(), detail::is_lent)});
    }

    /* Launches with no operation to wait for, which saves the driver an event. So it can be lent no memory. */
    template <class... Arguments> void enqueue(const range &size, const Arguments &...arguments) const {
        static_assert(!(detail::lends<Arguments> || ...), "enqueue can be lent no memory; use launch");
        const list<sizeof...(arguments)> args{detail::to_arg(arguments)...};
        if (std::any_of(args.begin(), args.end(), detail::is_lent))
            throw error(CLPOOL_ERROR_ARGUMENT, "enqueue can be lent no memory; use launch");
        submit_list(size, args, nullptr, nullptr);
    }

  private:
    template <size_t N> using list = std::array<clpool_arg, N>;

    template <size_t N>
    void submit_list(const range &size, const list<N> &args, const clpool_submit *submit, clpool_op **op) const {
        detail::call(clpool_launch, get(), size.get(), args.data(), uint32_t{N}, uint32_t{sizeof(clpool_arg)}, submit,
                     op);
    }
};

} // namespace clpool

#endif
