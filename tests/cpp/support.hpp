/* What the C++ tests share: a pool, kernels, and a gate that keeps work in flight. */
#ifndef CLPOOL_TESTS_CPP_SUPPORT_HPP
#define CLPOOL_TESTS_CPP_SUPPORT_HPP

#include <CL/cl.h>
#include <clpool_gtest.hpp>
#include <numeric>
#include <thread>

inline constexpr char SOURCE[] = R"(
    #define I get_global_id(0)
    typedef struct { float position; int charge; float mass; } particle;
    kernel void add(global const int *x, int amount, global int *y) { y[I] = x[I] + amount; }
    kernel void bump(global int *x, int count) { if (I < count) x[I]++; }
    kernel void mixed(float4 four, float3 three, particle p, local float *scratch, global int *absent,
                      global float *sum) {
        *scratch = four.w + three.z + p.mass;
        *sum = absent ? -1 : *scratch;
    }
    kernel void shape(global int *found) { found[0] = get_global_size(1); found[1] = get_local_size(1);
                                           found[2] = get_global_offset(1); }
    kernel void corner(read_only image2d_t image, sampler_t how, global float *y) {
        *y = read_imagef(image, how, (int2)(-5, -5)).x;
    })";

struct particle {
    float position;
    int charge;
    float mass;
};

using ints = std::vector<int>;

inline ints counting(size_t count, int first = 0) {
    ints all(count);
    std::iota(all.begin(), all.end(), first);
    return all;
}

class with_pool : public testing::Test {
  protected:
    clpool::kernel build(const char *name) const {
        return {pool, SOURCE, name};
    }

    clpool::pool pool;
};

/* Holds up the work that is submitted with it. It opens late, so that code which fails to wait runs first. */
class gate {
  public:
    explicit gate(const clpool::pool &pool) : event_(clCreateUserEvent(pool.info().context, nullptr)) {
        submit_.size = sizeof submit_;
        submit_.wait_events = &event_;
        submit_.wait_event_count = 1;
    }
    gate(const gate &) = delete;
    gate &operator=(const gate &) = delete;

    ~gate() {
        open_soon();
        opener_.join();
        clReleaseEvent(event_);
    }

    const clpool_submit *submit() const {
        return &submit_;
    }

    void open_soon(cl_int outcome = CL_COMPLETE) {
        if (opener_.joinable())
            return;
        opener_ = std::thread([this, outcome] {
            std::this_thread::sleep_for(std::chrono::milliseconds(50));
            clSetUserEventStatus(event_, outcome);
        });
    }

  private:
    cl_event event_;
    clpool_submit submit_{};
    std::thread opener_;
};

template <class Action> clpool::error thrown_by(Action action) {
    try {
        action();
    } catch (const clpool::error &thrown) {
        return thrown;
    }
    return {CLPOOL_OK, "nothing was thrown"};
}

#define EXPECT_REFUSED(expected, words, ...)                                                                 \
    do {                                                                                                     \
        clpool::error thrown = thrown_by([&] { static_cast<void>(__VA_ARGS__); });                           \
        EXPECT_EQ(thrown.status(), expected) << thrown.what();                                               \
        EXPECT_PRED_FORMAT2(testing::IsSubstring, words, thrown.what());                                     \
    } while (false)

#endif
