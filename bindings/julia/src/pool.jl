"""
    Pool(; settings...)
    Pool(f; settings...)

Open a pool: one OpenCL device with its memory and its order of work. The second form calls `f(pool)`
and then closes the pool. Any task on any thread may use a pool.

`wait(pool)` waits for all work submitted so far. `close(pool)` does that and frees the device's memory;
the pool's arrays then throw `CLPool.ClosedError`. A pool left open is closed when it is collected,
or at exit. Calls that name no pool use [`CLPool.default_pool`](@ref).

A setting that is left out takes its environment variable, and failing that the library's default.

| Keyword | Meaning | Variable |
|:--|:--|:--|
| `device` | `:gpu`, `:cpu`, part of a name, a [`CLPool.Device`](@ref) or a `cl_device_id` | `CLPOOL_DEVICE` |
| `context` | your own `cl_context` | |
| `budget` | bytes of device memory; 90% of the device's | `CLPOOL_BUDGET` |
| `staging_budget` | bytes of [`StagingArray`](@ref)s; a quarter of host memory | `CLPOOL_STAGING_BUDGET` |
| `spill_budget` | bytes of host memory for arrays that the device cannot hold; none | `CLPOOL_SPILL_BUDGET` |
| `registered_budget` | bytes for [`CLPool.pin!`](@ref); half of host memory | `CLPOOL_REGISTERED_BUDGET` |
| `trim_delay_ms` | until unneeded memory goes back to the driver, or `:off`; 4000 | `CLPOOL_TRIM_DELAY` |
| `transfer` | `:auto`, `:staged`, `:direct`, `:pinned`, `:merged` or `:wrapped` | `CLPOOL_TRANSFER` |
| `workers` | most copy threads | `CLPOOL_WORKERS` |
| `compute_streams` | most unrelated kernels that run at once; 8 | `CLPOOL_STREAMS` |
| `ring_bytes` | largest size of each pinned ring | `CLPOOL_RING` |
| `max_operations`, `max_copied_bytes`, `max_lent_bytes` | in flight before a submission waits | |
| `timing` | `true` for [`CLPool.@elapsed`](@ref) and [`CLPool.times`](@ref) | `CLPOOL_TIMING` |
| `debug` | any of `:leaks`, `:guard`, `:poison` and `:lent` | `CLPOOL_DEBUG` |
| `cache` | folder for compiled programs, or `"off"` | `CLPOOL_CACHE` |
| `trace` | file for a Perfetto timeline | `CLPOOL_TRACE` |
| `allocation_trace` | file that lists each array's size and end | `CLPOOL_TRACE_ALLOCATIONS` |
| `label` | name in leak reports | |
"""
mutable struct Pool <: Resource
    handle::Handle
    @atomic closed::Bool
    @atomic survivors::Int # bytes live after the last collection
    @atomic old_survivors::Int # and after the last full one
    @atomic acquisitions::Int # since the last collection
    @atomic is_overcommitted::Bool # Even a full collection left too little room, so it spills.
    @atomic operations::Int
    const reclaiming::ReentrantLock # held from running out of memory until the retry
    const pinning::ReentrantLock # It guards `pins`.
    const pins::Vector{Resource}
    const generating::ReentrantLock # It guards `generated`.
    const generated::Dict{Vector{UInt},Any} # These are the kernels of array expressions, by signature.
    tokens::Tokens
    device::Device
    reports_leaks::Bool
    may_spill::Bool
    reduction_group::Int # This many work-items share local memory in a reduction.

    function Pool(config::Lib.Config)
        config.context == config.device_id == C_NULL && start_drivers()
        start_drainer()
        pool = finalizer(release_when_idle, new(
            NO_HANDLE, false, 0, 0, 0, false, 0, ReentrantLock(),
            ReentrantLock(), Resource[], ReentrantLock(), Dict{Vector{UInt},Any}(),
        ))
        checked(record -> Lib.pool_open(config, Into(pool), record))
        info, device_info = Lib.blank(Lib.PoolInfo), Lib.blank(Lib.DeviceInfo)
        checked(record -> Lib.pool_describe(pool, info, device_info, record))
        pool.tokens = Tokens(; pool=pool.handle, descriptor=info[].token_fd)
        pool.device = Device(device_info[])
        pool.reports_leaks = info[].debug & Lib.DEBUG_LEAKS != 0
        pool.may_spill = counters(pool).spill_budget > 0
        pool.reduction_group = reduction_group(pool.device)
        return enrol(pool)
    end
end

const TRANSFER_PATHS = (
    auto=Lib.TRANSFER_AUTO, staged=Lib.TRANSFER_STAGED, direct=Lib.TRANSFER_DIRECT,
    pinned=Lib.TRANSFER_PINNED, merged=Lib.TRANSFER_MERGED, wrapped=Lib.TRANSFER_WRAPPED,
)
const DEBUG_FLAGS =
    (leaks=Lib.DEBUG_LEAKS, guard=Lib.DEBUG_GUARD, poison=Lib.DEBUG_POISON, lent=Lib.DEBUG_LENT)

debug_flags(flag::Symbol)::UInt32 = option_code(DEBUG_FLAGS, "debug", flag)
debug_flags(flags::Union{Tuple,AbstractVector})::UInt32 = mapreduce(debug_flags, |, flags; init=UInt32(0))

trim_delay(milliseconds::Integer)::UInt64 = natural("`trim_delay_ms`", milliseconds)
function trim_delay(choice::Symbol)::UInt64
    choice == :off || throw(ArgumentError("`trim_delay_ms` takes a number or :off, not $(repr(choice))"))
    return Lib.FOREVER
end

# As the config's `device` and `device_id`.
device_choice(name::Union{AbstractString,Symbol}) = (String(name), C_NULL)
device_choice(device::Device) = ("", device.id)
device_choice(id::Ptr) = ("", Ptr{Cvoid}(id))

function Pool(;
    device::Union{AbstractString,Symbol,Device,Ptr}="",
    context::Ptr=C_NULL,
    budget::Integer=0,
    staging_budget::Integer=0,
    spill_budget::Integer=0,
    registered_budget::Integer=0,
    trim_delay_ms::Union{Integer,Symbol}=0,
    transfer::Symbol=:auto,
    workers::Integer=0,
    compute_streams::Integer=0,
    ring_bytes::Integer=0,
    max_operations::Integer=0,
    max_copied_bytes::Integer=0,
    max_lent_bytes::Integer=0,
    timing::Bool=false,
    debug::Union{Symbol,Tuple,AbstractVector}=(),
    cache::AbstractString="",
    trace::AbstractString="",
    allocation_trace::AbstractString="",
    label::AbstractString="",
)
    name, device_id = device_choice(device)
    flags = debug_flags(debug)
    folder, file, allocations = String(cache), String(trace), String(allocation_trace)
    site = label_here(label, flags & Lib.DEBUG_LEAKS != 0)
    GC.@preserve name folder file allocations site return Pool(Lib.Config(;
        device=c_string(name), device_id, context=Ptr{Cvoid}(context),
        budget=natural("`budget`", budget),
        staging_budget=natural("`staging_budget`", staging_budget),
        spill_budget=natural("`spill_budget`", spill_budget),
        registered_budget=natural("`registered_budget`", registered_budget),
        trim_delay_ms=trim_delay(trim_delay_ms),
        transfer=option_code(TRANSFER_PATHS, "transfer", transfer),
        workers=min(natural("`workers`", workers), typemax(UInt32)),
        compute_streams=natural("`compute_streams`", compute_streams),
        ring_bytes=natural("`ring_bytes`", ring_bytes),
        max_operations=natural("`max_operations`", max_operations),
        max_copied_bytes=natural("`max_copied_bytes`", max_copied_bytes),
        max_lent_bytes=natural("`max_lent_bytes`", max_lent_bytes), timing,
        debug=flags, cache=c_string(folder), trace=c_string(file), label=c_string(site),
        allocation_trace=c_string(allocations),
    ))
end

function Pool(f::Function; settings...)
    pool = Pool(; settings...)
    try
        return f(pool)
    finally
        close(pool)
    end
end

"""
    CLPool.device(pool) -> CLPool.Device

The device that the pool works on.
"""
device(pool::Pool)::Device = pool.device

Base.isopen(pool::Pool)::Bool = !(@atomic pool.closed)

function Base.show(io::IO, pool::Pool)
    return print(io, "Pool(", repr(pool.device.name), isopen(pool) ? ")" : ", closed)")
end

# Never throws or waits: all are zero once the pool's handle is released.
@inline function counters(pool::Pool)::Lib.Stats
    counts = Lib.blank(Lib.Stats)
    Lib.pool_stats(pool, counts, C_NULL)
    return counts[]
end

# Closing releases the pool's handle, so the library can only say that it is stale.
@noinline function refuse(pool::Pool, record::ErrorRecord)
    error = exception_from(record)
    error isa HandleError && !isopen(pool) || throw(error)
    throw(ClosedError("the pool is closed", Lib.ERROR_CLOSED, 0, nothing))
end

# ---- Waiting and closing ----

# How long a wait keeps its thread before it sleeps. Sleeping and waking cost about as much.
const SPIN_NANOSECONDS = 100_000

# The outcome of the work submitted so far.
function finish(pool::Pool, record::ErrorRecord)::Status
    while true
        status = Lib.pool_finish(pool, SPIN_NANOSECONDS, record)
        status == Lib.PENDING || return status
        signal = Signal()
        status = with_token(pool, signal) do token
            Lib.pool_notify(pool, Lib.WHEN_FINISHED, token, C_NULL, record)
        end
        (status != Lib.OK || wait(signal) == Lib.OK) && return status
    end
end

Base.wait(pool::Pool)::Nothing = persist(record -> finish(pool, record), pool)

function Base.close(pool::Pool)::Nothing
    with_error_record() do record
        # The library's close would keep the thread, and could not be interrupted.
        finish(pool, record)
        forget_generated!(pool)
        pool.reports_leaks && isopen(pool) && collect_all_garbage()
        status = Lib.pool_close(pool, record)
        @atomic pool.closed = true
        close_tokens!(pool.tokens)
        release(pool)
        status in (Lib.OK, Lib.ERROR_HANDLE) || throw(exception_from(record))
    end
    return nothing
end

# ---- Pools that are left open ----

# Replaced whole, so that the exit hook needs no lock. Handles outlive their `WeakRef`s.
mutable struct Registry
    @atomic pools::Vector{Pair{Handle,WeakRef}}
    const lock::ReentrantLock
end

const REGISTRY = Registry([], ReentrantLock())

is_held(pool::Handle)::Bool = Lib.pool_describe(pool, C_NULL, C_NULL, C_NULL) == Lib.OK

function enrol(pool::Pool)::Pool
    @lock REGISTRY.lock begin
        held = filter(is_held ∘ first, @atomic REGISTRY.pools)
        @atomic REGISTRY.pools = push!(held, pool.handle => WeakRef(pool))
    end
    return pool
end

function open_pools()::Vector{Pool}
    pools = [reference.value for (_, reference) in @atomic REGISTRY.pools]
    return Pool[pool for pool in pools if pool isa Pool && isopen(pool)]
end

# A pool with work in flight keeps its handle until a later collection, for the exit hook's sake.
function release_when_idle(pool::Pool)::Nothing
    (EXITING[] || pool.handle === NO_HANDLE) && return nothing
    is_busy = counters(pool).operations_in_flight > 0
    is_busy |= isdefined(pool, :tokens) && pool.tokens.is_watched
    is_busy ? finalizer(release_when_idle, pool) : release(pool)
    return nothing
end

# Julia runs the hooks with this code when a signal ends the process. The main thread may then have
# been stopped inside the library, so a close could wait for ever; and no driver is torn down.
const KILLED_BY_SIGNAL = 128

# Drivers can crash if they are torn down with work in flight.
function close_pools_at_exit(exit_code::Integer)::Nothing
    if exit_code != KILLED_BY_SIGNAL
        reporting = filter(pool -> pool.reports_leaks, open_pools())
        foreach(forget_generated!, reporting)
        isempty(reporting) || GC.gc()
        for (handle, _) in @atomic REGISTRY.pools
            Lib.pool_close(handle, C_NULL)
        end
        stop_drainer()
    end
    EXITING[] = true
    return nothing
end
