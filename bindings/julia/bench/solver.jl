# The solver example beside the same steps as hand-written kernels, one for each line.
# And the memory that such a loop reserves if every line makes a new array.

module Example
redirect_stdout(() -> include("../examples/solver.jl"), devnull)
end

const STEPS = 100
const GROUP, PARTS = 256, 256

const SOLVER_SOURCE = """
kernel void multiply(global const float *p, global float *q) {
    size_t i = get_global_id(0);
    q[i] = 2.01f * p[i + 1] - p[i] - p[i + 2];
}
kernel void combine(global float *y, long y_start, float a, global const float *x, long x_start, float b) {
    size_t i = get_global_id(0);
    y[y_start + i] = a * y[y_start + i] + b * x[x_start + i];
}
kernel void dot_on_cpu(global const float *x, long start, global const float *y, long n, global float *out) {
    size_t share = n / 16 / get_global_size(0), first = share * get_global_id(0);
    float16 sum = 0;
    for (size_t i = first; i < first + share; i++)
        sum += vload16(i, x + start) * vload16(i, y);
    float4 four = sum.lo.lo + sum.lo.hi + sum.hi.lo + sum.hi.hi;
    out[get_global_id(0)] = four.x + four.y + four.z + four.w;
}
kernel void dot_on_gpu(global const float *x, long start, global const float *y, long n, global float *out) {
    local float sums[$GROUP];
    uint item = get_local_id(0);
    float sum = 0;
    for (size_t i = get_global_id(0); i < n; i += get_global_size(0))
        sum += x[start + i] * y[i];
    sums[item] = sum;
    for (uint step = $GROUP / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < step) sums[item] += sums[item + step];
    }
    if (item == 0) out[get_group_id(0)] = sums[0];
}"""

function by_hand(kernels::NTuple{3,Kernel}, is_gpu::Bool, b::DeviceVector{Float32})::DeviceVector{Float32}
    (multiply, combine, dot_kernel), n = kernels, length(b)
    parts, local_size = is_gpu ? (zeros(Float32, PARTS), GROUP) : (zeros(Float32, n ÷ 16384), 1)
    global_size = length(parts) * local_size
    inner(x::DeviceVector, start::Int, y::DeviceVector) =
        sum(fetch(dot_kernel(x, start, y, n, Out(parts); global_size, local_size)))
    x, r, q, p = zero(b), copy(b), similar(b), [0; b; 0]
    squares = inner(r, 0, r)
    for _ in 1:STEPS
        multiply(p, q; global_size=n)
        α = squares / inner(p, 1, q)
        combine(x, 0, 1, p, 1, α; global_size=n)
        combine(r, 0, 1, q, 0, -α; global_size=n)
        squares, before = inner(r, 0, r), squares
        combine(p, 1, squares / before, r, 0, 1; global_size=n)
    end
    return x
end

function solver(rig::Rig, mib::Int)::Result
    names = ("multiply", "combine", rig.is_gpu ? "dot_on_gpu" : "dot_on_cpu")
    kernels = map(name -> Kernel(rig.pool, SOLVER_SOURCE, name; options="-w"), names)
    solution = DeviceArray(rig.pool, rand(Float32, mib * MIB ÷ sizeof(Float32)))
    b, found = Example.multiply(solution), Ref(solution)
    seconds = race(
        rig;
        prepare=() -> wait(rig.pool),
        julia=() -> (found[] = Example.conjugate_gradients(b; steps=STEPS); wait(rig.pool)),
        c=() -> (found[] = by_hand(kernels, rig.is_gpu, b); wait(rig.pool)),
        check=() -> isapprox(found[], solution; rtol=1f-3),
    )
    return Result("solver_step_$(mib)m", "µs", (seconds ./ STEPS .* 1e6)..., <=, 1.25)
end

function with_new_arrays(b::DeviceVector{Float32})::DeviceVector{Float32}
    x, r, p = zero(b), b, b
    for _ in 1:STEPS
        q = Example.multiply(p)
        α, before = dot(r, r) / dot(p, q), dot(r, r)
        x, r = x + α * p, r - α * q
        p = r + dot(r, r) / before * p
    end
    return x
end

function temporaries(rig::Rig)::Result
    return Pool(; device=CLPool.device(rig.pool)) do pool
        solution = DeviceArray(pool, rand(Float32, MIB ÷ sizeof(Float32)))
        b = Example.multiply(solution)
        all(_ -> isapprox(with_new_arrays(b), solution; rtol=1f-3), 1:rig.turns) || error("wrong results")
        Result("solver_reserved", "MiB", CLPool.stats(pool).peak_reserved_bytes / MIB, 128, <, 1.0)
    end
end
