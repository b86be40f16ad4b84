using CLPool: Lib, stats
using LinearAlgebra

const SOURCE = """
typedef struct { float mass; int id; short charge; } particle;

kernel void scale(global const float *x, float factor, global float *y) {
    y[get_global_id(0)] = factor * x[get_global_id(0)];
}
kernel void increment(global float *x) { x[get_global_id(0)] += 1; }
kernel void increment_from(global float *x, long start) { x[start + get_global_id(0)] += 1; }
kernel void split(global const float *x, global float *twice, global int *rounded) {
    twice[get_global_id(0)] = 2 * x[get_global_id(0)];
    rounded[get_global_id(0)] = x[get_global_id(0)];
}
kernel void nudge(global particle *all, char sign, particle by, float4 weights, float2 z) {
    global particle *p = all + get_global_id(0);
    p->mass += sign * by.mass + weights.w + z.y;
    p->id += by.id;
    p->charge += by.charge;
}
kernel void reverse_groups(global int *x, local int *room, global int *optional) {
    room[get_local_id(0)] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    x[get_global_id(0)] = room[get_local_size(0) - 1 - get_local_id(0)] + (optional ? 1000 : 0);
}
kernel void coordinates(global int *x) {
    size_t i = get_global_id(0), j = get_global_id(1);
    x[i - get_global_offset(0) + get_global_size(0) * (j - get_global_offset(1))] = 10 * i + j;
}
kernel void churn(global float *x, int rounds) {
    float value = x[0];
    for (int i = 0; i < rounds; i++) value = value * 0.5f + 1;
    x[0] = value;
}
"""

struct Particle
    mass::Float32
    id::Int32
    charge::Int16
end

const OPENCL = "libOpenCL.so.1"

# Work that is submitted `after` the gate stays in flight until the test opens it.
mutable struct Gate
    const event::Ptr{Cvoid}
    @atomic is_open::Bool
end

function open_gate(gate, status=0)
    (@atomicswap gate.is_open = true) && return
    @test ccall((:clSetUserEventStatus, OPENCL), Cint, (Ptr{Cvoid}, Cint), gate.event, status) == 0
end

function with_gate(f, pool)
    context = CLPool.cl_context(pool)
    event = ccall((:clCreateUserEvent, OPENCL), Ptr{Cvoid}, (Ptr{Cvoid}, Ptr{Cint}), context, C_NULL)
    gate = Gate(event, false)
    try
        return f(gate)
    finally
        open_gate(gate)
        release_event(event)
    end
end

release_event(event) = ccall((:clReleaseEvent, OPENCL), Cint, (Ptr{Cvoid},), event)

eventually(condition) = timedwait(condition, 20; pollint=0.005) == :ok

function thrown(f)
    try
        f()
    catch error
        return error
    end
    return nothing
end

# The tasks that sleep in the package, on this pool.
sleepers(pool) = @lock pool.tokens.lock count(entry -> entry isa CLPool.Signal, values(pool.tokens.entries))

pattern(T, dims...) = reshape(T.(1:prod(dims)), dims)

const MIB = 2^20

collected(condition) = eventually(() -> (GC.gc(); condition()))

@noinline litter(Kind, pool, count, bytes) = foreach(_ -> Kind{UInt8}(pool, undef, bytes), 1:count)

# How much a counter of the pool rises during `f`.
function rise(f, pool, counter)
    before = stats(pool)[counter]
    f()
    wait(pool)
    return stats(pool)[counter] - before
end

# Whether `found`, from the device, is `wanted`. Floats may differ by rounding.
is_like(found, wanted) = typeof(found) == typeof(wanted) && (isequal(found, wanted) || is_near(found, wanted))
is_like(found, wanted::Tuple) = all(map(is_like, found, wanted))
function is_like(found, wanted::AbstractArray)
    found isa CLPool.AnyDeviceArray && (eltype(found), size(found)) == (eltype(wanted), size(wanted)) ||
        return false
    return all(map(is_like, vec(Array(found)), vec(Array(wanted))))
end
is_near(found, wanted) = wanted isa Union{AbstractFloat,Complex{<:AbstractFloat}} && found ≈ wanted

# Evaluates each line twice: with the named arrays as they are, and with copies of them on the device. The
# results must agree, and so must the arrays afterwards.
macro test_as_array(names, block)
    variables = names isa Symbol ? [names] : names.args
    tests = map(filter(line -> line isa Expr, block.args)) do line
        used = filter(name -> mentions(line, name), variables)
        :(@test agrees($(QuoteNode(line)), (; $(used...))))
    end
    return esc(Expr(:block, tests...))
end

mentions(node, name) = node === name || node isa Expr && any(part -> mentions(part, name), node.args)

function agrees(line, @nospecialize(arrays))
    wanted, found = map([copy, DeviceArray]) do place
        copies = Any[place(array) for array in arrays]
        bindings = [:($name = $array) for (name, array) in zip(keys(arrays), copies)]
        Any[eval(Expr(:let, Expr(:block, bindings...), line)), copies...]
    end
    return all(i -> is_like(found[i], wanted[i]), eachindex(wanted))
end
