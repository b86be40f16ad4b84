/* Calls that must not compile. With MISUSE defined, tools/dev/test-cpp.sh requires a diagnostic for each
 * marked line, and the words after the mark. Without it the file compiles, so nothing else is at fault. */
#include <clpool.hpp>

struct meters {
    double value;
};
template <> inline constexpr clpool_type clpool::element_type<meters> = CLPOOL_FLOAT;

void misuse(const clpool::pool &pool, const clpool::kernel &kernel, const clpool::buffer<float> &x) {
    std::vector<float> floats(4);
    const std::vector<float> constant(4);
    std::vector<double> doubles(4);
    clpool::staging<float> region(pool, 4);
    kernel.launch(4, x, clpool::in(doubles), clpool::lent(constant), clpool::out(floats)).wait();
#ifdef MISUSE
    x.upload(doubles);                          // refused: upload
    x.download(doubles).wait();                 // refused: download
    x.download(constant).wait();                // refused: download
    x.download(std::vector<float>(4)).wait();   // refused: download
    x.copy_from(clpool::buffer<int>(pool, 4));  // refused: buffer<int>
    clpool::buffer<float> other(pool, doubles); // refused: no matching
    clpool::buffer<float> copy = x;             // refused: deleted
    clpool::lent(std::vector<float>(4));        // refused: lent
    clpool::out(std::vector<float>(4));         // refused: out
    clpool::in_out(constant);                   // refused: in_out
    clpool::in(region);                         // refused: never copied
    clpool::buffer<std::string> text(pool, 4);  // refused: only trivially copyable
    clpool::buffer<meters> lengths(pool, 4);    // refused: does not have the size
    kernel.launch(4, floats);                   // refused: pass host memory
    kernel.launch(4, floats.data());            // refused: pass host memory
    kernel.launch(4, std::array<float, 4>{});   // refused: pass host memory
    kernel.launch(4, true);                     // refused: nor bool
    kernel.launch(4.5, x);                      // refused: launch
    kernel.enqueue(4, clpool::out(floats));     // refused: use launch
    x.download(floats);                         // refused: nodiscard
#endif
}
