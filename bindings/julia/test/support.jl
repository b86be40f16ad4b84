using CLPool: Lib, stats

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
