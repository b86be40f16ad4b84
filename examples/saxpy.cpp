/* clpool.hpp at work: typed buffers, launches on device and host memory, and an error. */
#include <clpool.hpp>
#include <cstdio>
#include <vector>

constexpr int N = 100000;
constexpr char SOURCE[] = R"(
    kernel void saxpy(float a, global const float *x, global float *y, int n) {
        int i = get_global_id(0);
        if (i < n) y[i] += a * x[i];
    })";

static std::vector<float> on_the_device(const clpool::pool &pool, const clpool::kernel &saxpy) {
    clpool::buffer x(pool, std::vector<float>(N, 3));
    clpool::buffer<float> y(pool, N);
    y.fill(1);
    saxpy.launch(clpool::range(N).round_up(), 2.0F, x, y, N);
    return y.to_vector();
}

static std::vector<float> on_host_arrays(const clpool::kernel &saxpy) {
    std::vector<float> x(N, 3), y(N, 1); /* These come first, so that they outlive the work. */
    clpool::lending work = saxpy.launch(N, 2.0F, clpool::lent(x), clpool::in_out(y), N);
    work.wait();
    return y;
}

static void show_a_refusal(const clpool::kernel &saxpy) {
    try {
        saxpy.launch(N, 2.0, nullptr, nullptr, 0);
    } catch (const clpool::error &refusal) {
        std::printf("a double is refused: %s\n", refusal.what());
    }
}

int main() try {
    clpool::pool pool;
    clpool::kernel saxpy(pool, SOURCE, "saxpy");
    const std::vector<float> sevens(N, 7);
    if (on_the_device(pool, saxpy) != sevens || on_host_arrays(saxpy) != sevens)
        throw std::runtime_error("the result is wrong");
    show_a_refusal(saxpy);
    saxpy.reset();
    pool.close();
    std::puts("both results are right");
} catch (const std::exception &failure) {
    std::fprintf(stderr, "saxpy: %s\n", failure.what());
    return 1;
}
