/* Gives Boost.Compute's vectors pooled memory. Only their allocator changes: the program keeps its own
 * context, queue and algorithms. */
#include <boost/compute/algorithm/transform.hpp>
#include <boost/compute/container/vector.hpp>
#include <clpool.hpp>
#include <cstdio>
#include <numeric>

namespace compute = boost::compute;

/* Boost.Compute makes an allocator from a context alone, so the pool and the queue have to be global. */
static clpool_pool *the_pool;
static cl_command_queue the_queue;

/* The memory is ordered on the_queue. Pass that to every call: one without a queue takes another. */
template <class T> struct pooled_allocator : compute::buffer_allocator<T> {
    using compute::buffer_allocator<T>::buffer_allocator;
    using pointer = typename compute::buffer_allocator<T>::pointer;

    pointer allocate(size_t count) {
        clpool_error error;
        cl_mem memory = nullptr;
        uint64_t bytes = count > UINT64_MAX / sizeof(T) ? UINT64_MAX : count * sizeof(T);
        clpool::check(clpool_mem_acquire(the_pool, bytes, the_queue, 0, "vector", &memory, &error), error);
        return pointer(compute::buffer(memory));
    }

    void deallocate(pointer memory, size_t /* count */) noexcept {
        clpool_mem_release(the_pool, memory.get_buffer().get(), nullptr, nullptr);
    }
};

template <class T> using pooled_vector = compute::vector<T, pooled_allocator<T>>;

constexpr int N = 100000, ROUNDS = 50;

static void require(bool holds, const std::string &complaint) {
    if (!holds)
        throw std::runtime_error(complaint);
}

/* Returns with its kernel in flight, so the two operands go back to the pool while they are still in use. */
static pooled_vector<int> shifted(const std::vector<int> &host, int amount, compute::command_queue &queue) {
    pooled_vector<int> x(host.begin(), host.end(), queue);
    pooled_vector<int> y(host.size(), amount, queue);
    pooled_vector<int> sum(host.size(), queue.get_context());
    compute::transform(x.begin(), x.end(), y.begin(), sum.begin(), compute::plus<int>(), queue);
    return sum;
}

static void run_round(int round, compute::command_queue &queue) {
    std::vector<int> host(N), found(N);
    std::iota(host.begin(), host.end(), 0);
    pooled_vector<int> sum = shifted(host, round, queue);
    pooled_vector<int> scribble(host.size(), -1, queue); /* This takes the memory of an operand. */
    sum.resize(size_t{2} * N, queue);
    compute::copy(sum.begin(), sum.begin() + N, found.begin(), queue);
    std::iota(host.begin(), host.end(), round);
    require(found == host, "round " + std::to_string(round) + " is wrong");
}

int main() try {
    clpool::pool pool;
    compute::context context(pool.info().context);
    compute::command_queue queue(context, compute::device(pool.info().device_id));
    the_pool = pool.get();
    the_queue = queue.get();

    uint64_t checkpoint = clpool_leak_checkpoint();
    run_round(0, queue);
    clpool_stats warm = pool.stats();
    for (int round = 1; round < ROUNDS; round++)
        run_round(round, queue);
    clpool_stats last = pool.stats();

    require(last.device_allocations == warm.device_allocations, "the driver allocated after the first round");
    require(last.hits - warm.hits == uint64_t{5} * (ROUNDS - 1), "some vectors did not come from the cache");
    std::string leaks = clpool::leak_report(checkpoint);
    require(leaks.empty(), "these leaked:\n" + leaks);
    pool.close();
    std::printf("%d rounds are right: %lu vectors took %lu allocations from the driver, and none leaked\n",
                ROUNDS, last.hits + last.misses, last.device_allocations);
} catch (const std::exception &failure) {
    std::fprintf(stderr, "boost_compute: %s\n", failure.what());
    return 1;
}
