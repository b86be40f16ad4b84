/* clpool.hpp, and the macros of clpool.h as C++. It is one file, since most of the time to compile it goes to
 * GoogleTest's header. Every test is also checked for leaks. */
#include "support.hpp"

#include <limits>

namespace {

[[maybe_unused]] const bool checks_leaks = clpool::check_leaks_in_every_test();

enum plain { FIVE = 5 };
enum narrow : uint8_t { ONE = 1 };
enum class scoped : uint32_t { TWO = 2 };
struct meters {
    float value;
};

} // namespace

template <> inline constexpr clpool_type clpool::element_type<meters> = CLPOOL_FLOAT;

namespace {

using clpool::buffer, clpool::element_type, clpool::range;
using clpool::in, clpool::in_out, clpool::lent, clpool::out;

static_assert(element_type<int8_t> == CLPOOL_CHAR && element_type<uint64_t> == CLPOOL_ULONG);
static_assert(element_type<clpool::half> == CLPOOL_HALF && element_type<double> == CLPOOL_DOUBLE);
static_assert(element_type<cl_float4> == CLPOOL_VECTOR_OF(CLPOOL_FLOAT, 4));
static_assert(element_type<cl_uchar16> == CLPOOL_VECTOR_OF(CLPOOL_UCHAR, 16));
static_assert(element_type<clpool::vec<clpool::half, 3>> == CLPOOL_VECTOR_OF(CLPOOL_HALF, 3));
static_assert(element_type<particle> == CLPOOL_RECORD_OF(12));
static_assert(element_type<plain> == CLPOOL_INT && element_type<narrow> == CLPOOL_UCHAR);
static_assert(element_type<scoped> == CLPOOL_UINT);
static_assert(CLPOOL_TYPE_OF(std::declval<const volatile short &>()) == CLPOOL_SHORT);
static_assert(!std::is_copy_constructible_v<buffer<int>> && !std::is_copy_constructible_v<clpool::pool>);
static_assert(std::is_nothrow_move_constructible_v<buffer<int>> &&
              std::is_nothrow_move_assignable_v<clpool::lending>);

class handles : public with_pool {};

TEST_F(handles, move_and_are_released_once) {
    buffer first(pool, counting(4));
    buffer<int> second(pool, 1000);
    second = std::move(first);
    pool.finish();
    EXPECT_EQ(pool.stats().requested_bytes, 16U);
    EXPECT_EQ(second.to_vector(), counting(4));
    second.reset();
    EXPECT_FALSE(second);
    EXPECT_EQ(second.size(), 0U);
    EXPECT_REFUSED(CLPOOL_ERROR_HANDLE, "null", second.fill(1));
    EXPECT_EQ(pool.stats().live_bytes, 0U);
}

TEST_F(handles, may_outlive_their_pool) {
    buffer x(pool, counting(4));
    pool.reset();
    EXPECT_REFUSED(CLPOOL_ERROR_CLOSED, "closed", x.to_vector());
}

TEST_F(handles, from_c_are_checked_for_their_type) {
    EXPECT_EQ(buffer<int>(buffer(pool, counting(3)).detach()).to_vector(), counting(3));
    EXPECT_REFUSED(CLPOOL_ERROR_TYPE, "holds int, not float", buffer<float>(buffer<int>(pool, 3).detach()));
}

TEST_F(handles, are_labelled_with_the_line_that_made_them) {
    uint64_t since = clpool_leak_checkpoint();
    std::string site = "api_test.cpp:" + std::to_string(__LINE__ + 1);
    buffer<float> unnamed(pool, 1);
    buffer<float> named(pool, 1, std::string("weights"));
    EXPECT_PRED_FORMAT2(testing::IsSubstring, site, clpool::leak_report(since));
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "weights", clpool::leak_report(since));
    std::string path = std::string(500, 'd') + "/file.cpp";
    auto cut = clpool::label::here(path.c_str(), std::numeric_limits<unsigned>::max());
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "d/file.cpp:4294967295", cut.c_str());
}

class buffers : public with_pool {};

TEST_F(buffers, transfer_fill_copy_and_view) {
    buffer<int> x(pool, 6);
    const int two[] = {1, 2};
    x.fill(9);
    x.upload(two, 1);
    x.copy_from(buffer(pool, std::array{7}), 5);
    EXPECT_EQ(x.to_vector(), (ints{9, 1, 2, 9, 9, 7}));
    EXPECT_EQ(x.view<uint8_t>(1, 4).size(), 4U);
    EXPECT_EQ(x.view(2, 2).to_vector(), (ints{2, 9}));
    ints part(3);
    x.download(clpool::span(part.data(), 2), 4).wait();
    EXPECT_EQ(part, (ints{9, 7, 0}));
    EXPECT_EQ(buffer(pool, ints{}).to_vector(), ints{});
}

TEST_F(buffers, throw_the_cause_of_a_refusal) {
    buffer<int> x(pool, 4);
    EXPECT_REFUSED(CLPOOL_ERROR_RANGE, "5", x.upload(counting(5)));
    EXPECT_REFUSED(CLPOOL_ERROR_RANGE, "4", x.view(3, 2));
    EXPECT_REFUSED(CLPOOL_ERROR_NO_DEVICE, "absent", clpool::pool(CLPOOL_CONFIG(.device = "absent")));
    clpool::pool small(CLPOOL_CONFIG(.budget = 1 << 20));
    EXPECT_REFUSED(CLPOOL_ERROR_OUT_OF_MEMORY, "budget", buffer<char>(small, 2 << 20));
}

TEST_F(buffers, adopt_a_cl_mem) {
    ints host = counting(4);
    cl_mem memory = clCreateBuffer(pool.info().context, CL_MEM_COPY_HOST_PTR, 16, host.data(), nullptr);
    auto x = buffer<int>::adopt(pool, memory);
    clReleaseMemObject(memory);
    EXPECT_EQ(x.to_vector(), host);
}

class launches : public with_pool {};

TEST_F(launches, take_buffers_and_host_arrays_each_way) {
    clpool::kernel add = build("add"), bump = build("bump");
    buffer<int> x(pool, 4);
    ints y(4), z(4);
    add.enqueue(4, in(counting(4)), FIVE, x);
    auto first = add.launch(4, x, 10, out(y));
    auto second = add.launch(4, lent(y), 100, out(z));
    bump.launch(4, in_out(z), 4).wait();
    EXPECT_EQ(z, counting(4, 116));
}

TEST_F(launches, take_vectors_structs_local_memory_and_null) {
    std::vector<meters> sum(1);
    build("mixed")
        .launch(1, cl_float4{{0, 0, 0, 1}}, clpool::vec<float, 3>{{0, 0, 20}}, particle{0, 0, 300},
                clpool::local<float>(1), nullptr, out(sum))
        .wait();
    EXPECT_EQ(sum[0].value, 321);
}

TEST_F(launches, take_images_and_samplers) {
    if (!pool.device().has_images)
        GTEST_SKIP() << "the device has no images";
    clpool_error record;
    clpool_image *raw_image = nullptr;
    clpool_sampler *raw_sampler = nullptr;
    const auto *format =
        CLPOOL_IMAGE_FORMAT(.channel_type = CLPOOL_FLOAT, .channels = 4, .width = 1, .height = 1);
    clpool::check(clpool_image_acquire(pool.get(), format, 0, nullptr, &raw_image, &record), record);
    clpool::handle image(raw_image);
    const auto *mode = CLPOOL_SAMPLER_MODE(.addressing = CLPOOL_ADDRESS_CLAMP_TO_EDGE);
    clpool::check(clpool_sampler_acquire(pool.get(), mode, nullptr, &raw_sampler, &record), record);
    clpool::handle sampler(raw_sampler);
    const uint64_t extent[] = {1, 1, 1};
    const float pixel[] = {7, 0, 0, 0};
    const auto *all = CLPOOL_RECT(.image = image.get());
    clpool::check(clpool_fill_rect(all, extent, pixel, sizeof pixel, nullptr, nullptr, &record), record);

    float found[2] = {};
    clpool::kernel corner = build("corner");
    corner.launch(1, image, sampler, out(clpool::span(found, 1))).wait();
    corner.launch(1, CLPOOL_IMAGE(image.get()), CLPOOL_SAMPLER(sampler.get()), CLPOOL_OUT(found + 1, 1));
    EXPECT_EQ(found[0], 7);
    EXPECT_EQ(found[1], 7);
}

TEST_F(launches, have_groups_offsets_and_rounding) {
    clpool::kernel shape = build("shape");
    ints found(3);
    shape.launch(range(1, size_t{5}).local(1, 2).offset(0, 7U).round_up(), out(found)).wait();
    EXPECT_EQ(found, (ints{6, 2, 7}));
    EXPECT_EQ(shape.info().parameter_count, 1U);
    EXPECT_REFUSED(CLPOOL_ERROR_RANGE, "negative", range(4, -1));
    EXPECT_REFUSED(CLPOOL_ERROR_ARGUMENT, "dimensions", range(4, 4).local(2));
}

TEST_F(launches, throw_for_types_that_the_kernel_does_not_take) {
    clpool::kernel bump = build("bump");
    buffer<int> x(pool, 4);
    std::vector<float> floats(4);
    EXPECT_REFUSED(CLPOOL_ERROR_TYPE, "double", bump.launch(4, x, 4.0));
    EXPECT_REFUSED(CLPOOL_ERROR_TYPE, "ulong", bump.launch(4, x, x.size()));
    EXPECT_REFUSED(CLPOOL_ERROR_TYPE, "float", bump.launch(4, buffer<float>(pool, 4), 4));
    EXPECT_REFUSED(CLPOOL_ERROR_TYPE, "float", bump.launch(4, in_out(floats), 4));
    EXPECT_REFUSED(CLPOOL_ERROR_ARGUMENT, "2", bump.launch(4));
    EXPECT_EQ(thrown_by([&] { bump.launch(4, x, 4.0); }).argument(), 1);
}

TEST_F(launches, build_with_options_and_throw_the_log) {
    const char *text = "kernel void put(global int *x) { *x = NUMBER; }";
    buffer<int> x(pool, 1);
    clpool::kernel(pool, text, "put", "-DNUMBER=3").enqueue(1, x);
    EXPECT_EQ(x.to_vector(), ints{3});
    EXPECT_REFUSED(CLPOOL_ERROR_BUILD, "NUMBER", clpool::kernel(pool, text, "put"));
    EXPECT_REFUSED(CLPOOL_ERROR_FILE, "absent.cl",
                   clpool::kernel(pool, CLPOOL_SOURCE(.path = "absent.cl"), "put"));
}

TEST_F(launches, run_a_kernel_of_the_caller) {
    const char *text = SOURCE;
    cl_program program = clCreateProgramWithSource(pool.info().context, 1, &text, nullptr, nullptr);
    ASSERT_EQ(clBuildProgram(program, 0, nullptr, "-cl-kernel-arg-info", nullptr, nullptr), CL_SUCCESS);
    cl_kernel own = clCreateKernel(program, "bump", nullptr);
    auto bump = clpool::kernel::adopt(pool, own);
    clReleaseKernel(own);
    clReleaseProgram(program);
    buffer x(pool, counting(4));
    bump.enqueue(4, x, 4);
    EXPECT_EQ(x.to_vector(), counting(4, 1));
}

TEST_F(launches, are_timed_where_the_pool_is) {
    EXPECT_REFUSED(CLPOOL_ERROR_UNSUPPORTED, "timing", buffer<int>(pool, 1).fill(0).times());
    pool = clpool::pool(CLPOOL_CONFIG(.timing = 1));
    clpool_times times = build("bump").launch(4, buffer(pool, counting(4)), 4).times();
    EXPECT_GT(times.kernel_ns, 0U);
    EXPECT_EQ(times.download_ns, 0U);
}

class host_memory : public with_pool {
  protected:
    clpool::kernel add = build("add");
    ints y = ints(4);
    gate barrier{pool};
};

TEST_F(host_memory, that_is_copied_may_die_before_the_work_begins) {
    buffer<int> x(pool, 4);
    x.upload(counting(4), 0, barrier.submit());
    clpool::operation work = add.launch(4, x, 1, x);
    EXPECT_FALSE(work.done());
    EXPECT_FALSE(work.wait_for(std::chrono::seconds(-1)));
    work.reset();
    barrier.open_soon();
    EXPECT_EQ(x.to_vector(), counting(4, 1));
}

TEST_F(host_memory, that_is_lent_is_waited_for_while_an_exception_passes) {
    auto leave_early = [&] {
        auto work = add.launch_with(barrier.submit(), 4, in(counting(4)), 1, out(y));
        barrier.open_soon();
        add.launch(4);
    };
    EXPECT_THROW(leave_early(), clpool::error);
    EXPECT_EQ(y, counting(4, 1));
}

TEST_F(host_memory, that_is_lent_is_waited_for_when_its_operation_is_replaced) {
    buffer x(pool, counting(4));
    clpool::operation work = x.download(y, 0, barrier.submit());
    barrier.open_soon();
    work = x.fill(0);
    EXPECT_EQ(y, counting(4));
}

TEST_F(host_memory, that_is_a_lent_source_is_read_before_it_dies) {
    buffer<int> x(pool, 4);
    ints source = counting(4);
    {
        auto work = x.upload(lent(source), 0, barrier.submit());
        barrier.open_soon();
    }
    std::fill(source.begin(), source.end(), -1);
    EXPECT_EQ(x.to_vector(), counting(4));
}

TEST_F(host_memory, that_a_c_macro_lends_is_waited_for_too) {
    EXPECT_REFUSED(CLPOOL_ERROR_ARGUMENT, "use launch", add.enqueue(4, in(y), 1, CLPOOL_OUT(y.data(), 4)));
    barrier.open_soon();
    add.launch_with(barrier.submit(), 4, in(counting(4)), 1, CLPOOL_OUT(y.data(), 4));
    EXPECT_EQ(y, counting(4, 1));
}

TEST_F(host_memory, that_is_staging_is_kept_by_the_work_with_no_wait) {
    clpool::staging<int> result(pool, 4);
    {
        clpool::staging<int> source(pool, 4);
        std::iota(source.begin(), source.end(), 0);
        add.launch_with(barrier.submit(), 4, lent(source), 1, out(result));
    }
    barrier.open_soon();
    result.wait(CLPOOL_READ);
    EXPECT_EQ(ints(result.begin(), result.end()), counting(4, 1));
}

TEST_F(host_memory, of_failed_work_is_given_up_with_no_exception_from_a_destructor) {
    auto work = add.launch_with(barrier.submit(), 4, in(counting(4)), 1, out(y));
    barrier.open_soon(CL_OUT_OF_RESOURCES);
    EXPECT_EQ(thrown_by([&] { work.wait(); }).status(), CLPOOL_ERROR_FAILED);
    EXPECT_EQ(thrown_by([&] { pool.close(); }).status(), CLPOOL_ERROR_FAILED);
}

class macros : public with_pool {};

TEST_F(macros, give_descriptors_that_outlive_their_statement) {
    const uint64_t count = 3;
    const clpool_range *first = CLPOOL_RANGE(.global = {count}, .flags = CLPOOL_ROUND_UP);
    const clpool_range *second = CLPOOL_RANGE(.dimensions = 2, .global = {4, 5});
    EXPECT_EQ(first->size, sizeof *first);
    EXPECT_EQ(first->global[0], 3U);
    EXPECT_EQ(first->global[1], 0U);
    EXPECT_EQ(second->global[1], 5U);
    EXPECT_EQ(CLPOOL_HOST(.count = count)->count, 3U);
    EXPECT_EQ(CLPOOL_FOOTPRINT(.write_count = count)->write_count, 3U);
    EXPECT_EQ(CLPOOL_SUBMIT()->size, sizeof(clpool_submit));
}

TEST_F(macros, give_each_thread_its_own_descriptor) {
    auto describe = [](uint64_t count) { return CLPOOL_HOST(.count = count); };
    const clpool_host *mine = describe(1);
    std::thread(describe, 2U).join();
    EXPECT_EQ(mine->count, 1U);
}

TEST_F(macros, pass_arguments_and_evaluate_each_once) {
    clpool::kernel add = build("add"), bump = build("bump");
    const ints source = counting(4);
    buffer<int> x(pool, 4);
    const int hundred = 100;
    int amount = 10;
    const clpool_range *four = CLPOOL_RANGE(.global = {4});
    const clpool_arg kept[] = {CLPOOL_IN(source.data(), 4), CLPOOL_VALUE(FIVE), CLPOOL_BUFFER(x.get())};
    ints y(4), z(4);
    auto launch = [&](const clpool::kernel &kernel, const clpool_arg *args, uint32_t count, uint32_t stride) {
        return clpool_launch(kernel.get(), four, args, count, stride, nullptr, nullptr, nullptr);
    };
    EXPECT_EQ(CLPOOL_OK, launch(add, CLPOOL_ARRAY(kept)));
    clpool_status status =
        launch(add, CLPOOL_ARGS(CLPOOL_BUFFER(x.get()), CLPOOL_VALUE(amount++), CLPOOL_OUT(y.data(), 4)));
    EXPECT_EQ(CLPOOL_OK, status);
    EXPECT_EQ(CLPOOL_OK, launch(add, CLPOOL_ARGS(CLPOOL_IN_LENT(y.data(), y.size()), CLPOOL_VALUE(hundred),
                                                 CLPOOL_OUT(z.data(), 4))));
    EXPECT_EQ(CLPOOL_OK, launch(bump, CLPOOL_ARGS(CLPOOL_IN_OUT(z.data(), 4), CLPOOL_VALUE(4))));
    EXPECT_EQ(CLPOOL_ERROR_TYPE, launch(bump, CLPOOL_ARGS(CLPOOL_BUFFER(x.get()), CLPOOL_VALUE(4.0))));
    pool.finish();
    EXPECT_EQ(amount, 11);
    EXPECT_EQ(z, counting(4, 116));
}

TEST_F(macros, pass_vectors_structs_and_local_memory) {
    const cl_float4 lanes = {{0, 0, 20, 1}};
    const particle heavy = {0, 0, 300};
    float sum = 0;
    build("mixed").launch(1, CLPOOL_VALUE_AS(CLPOOL_VECTOR_OF(CLPOOL_FLOAT, 4), lanes),
                          CLPOOL_VALUE_AS(CLPOOL_VECTOR_OF(CLPOOL_FLOAT, 3), lanes), CLPOOL_VALUE(heavy),
                          CLPOOL_LOCAL(CLPOOL_FLOAT, 1), nullptr, CLPOOL_OUT(&sum, 1));
    EXPECT_EQ(sum, 321);
}

} // namespace
