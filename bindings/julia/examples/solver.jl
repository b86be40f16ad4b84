# Solves A x = b by Jacobi's iteration, in the style where every step makes a new array and none is
# freed. The dead ones come to over 100 times the pool's budget; the collector keeps up.
using CLPool

const SOURCE = """
// A has 3 on its diagonal and -1 beside it.
kernel void multiply(global const float *x, global float *y) {
    size_t i = get_global_id(0), last = get_global_size(0) - 1;
    y[i] = 3 * x[i] - (i > 0 ? x[i - 1] : 0) - (i < last ? x[i + 1] : 0);
}
kernel void add_scaled(global const float *x, float factor, global const float *y, global float *sum) {
    size_t i = get_global_id(0);
    sum[i] = x[i] + factor * y[i];
}"""

# Runs a kernel whose last parameter is a new array like `x`.
function apply(kernel::Kernel, x::DeviceVector{Float32}, others::Any...)::DeviceVector{Float32}
    result = similar(x)
    launch(kernel, x, others..., result; global_size=length(x))
    return result
end

function main(; unknowns::Int=2^17, steps::Int=600, budget::Int=8 * 2^20)::Nothing
    Pool(; budget) do pool
        multiply, add_scaled = Kernel(pool, SOURCE, "multiply"), Kernel(pool, SOURCE, "add_scaled")
        solution = rand(Float32, unknowns)
        b = apply(multiply, DeviceArray(pool, solution))
        x = fill!(similar(b), 0)
        for _ in 1:steps
            residual = apply(add_scaled, b, -1f0, apply(multiply, x))
            x = apply(add_scaled, x, 0.1f0 / 3, residual)
        end
        @assert Array(x) ≈ solution

        counts = CLPool.stats(pool)
        turnover = (counts.hits + counts.misses) * sizeof(x) ÷ budget
        println("solved with $turnover times the budget in temporaries, from $(counts.misses) allocations")
    end
    return nothing
end

main()
