# The collector cannot see how much memory a small object holds in a pool, so the pool calls it:
# incrementally when live bytes have grown by half, and fully when the survivors have. Together those
# collections take at most 15% of the time. Beyond that share come quick ones after many new arrays,
# or a fast device would pile up temporaries, and those that may spare the pool from spilling.

mutable struct Pace
    const time_divisor::UInt64 # collections take at most one part in this many
    @atomic not_before::UInt64 # This is the largest value while a task collects.
    recent_ns::NTuple{3,UInt64} # The last collections took this long.
end

Pace(time_divisor::Integer, not_before::Integer) = Pace(time_divisor, not_before, (0, 0, 0))

const INCREMENTAL_PACE = Pace(10, 0)
const FULL_PACE = Pace(20, 0)

const LEAST_GROWTH = 64 << 20
const LEAST_OLD_GROWTH = 256 << 20

# Dropped operations hold a handle each, and a large heap may go long without a collection.
const OPERATIONS_PER_COLLECTION = 1 << 18

const ARRAYS_PER_QUICK_COLLECTION = 64
const QUICK_NANOSECONDS = 10_000_000

# The least of several, since one that follows a compilation or a full collection takes far longer.
is_quick(pace::Pace)::Bool = minimum(pace.recent_ns) < QUICK_NANOSECONDS

# Whether it was time.
@noinline function collect_at_pace(pace::Pace, full::Bool, is_urgent::Bool=false)::Bool
    due = @atomic pace.not_before
    start = time_ns()
    start >= due || (is_urgent && due != typemax(UInt64)) || return false
    (@atomicreplace pace.not_before due => typemax(UInt64)).success || return false
    try
        GC.gc(full)
    finally
        spent = time_ns() - start
        pace.recent_ns = (spent, Base.front(pace.recent_ns)...)
        @atomic pace.not_before = start + spent * pace.time_divisor
    end
    return true
end

# Live bytes, spilled ones included, and the budget; zeros if the pool is closed.
function usage(pool::Pool)::Tuple{Int,Int}
    counts = counters(pool)
    live = counts.live_bytes + counts.staging_live_bytes + counts.spilled_bytes
    return live, min(counts.budget, typemax(Int))
end

# Near the budget, half of the room that was left is enough.
function has_grown(bytes::Int, base::Int, budget::Int, least::Int)::Bool
    allowance = max(base ÷ 2, least)
    return bytes - base > (base < budget ? min(allowance, (budget - base) ÷ 2) : allowance)
end

function note_collection!(pool::Pool, full::Bool)::Nothing
    live, _ = usage(pool)
    @atomic pool.survivors = live
    @atomic pool.acquisitions = 0
    @atomic pool.old_survivors = full ? live : min(live, @atomic pool.old_survivors)
    return nothing
end

function relieve_pressure(pool::Pool)::Nothing
    live, budget = usage(pool)
    has_many = (@atomic pool.acquisitions += 1) > ARRAYS_PER_QUICK_COLLECTION
    _, survivors = @atomic pool.survivors min live
    has_grown(live, survivors, budget, LEAST_GROWTH) || return nothing
    wants_full = has_grown(survivors, (@atomic pool.old_survivors), budget, LEAST_OLD_GROWTH)
    if wants_full && collect_at_pace(FULL_PACE, true)
        note_collection!(pool, true)
    elseif collect_at_pace(INCREMENTAL_PACE, false, has_many && is_quick(INCREMENTAL_PACE))
        note_collection!(pool, false)
    end
    return nothing
end

# The share of the budget that the pool's arrays would take with `bytes` more.
function fullness(pool::Pool, bytes::Int)::Float64
    counts = counters(pool)
    return (counts.live_bytes + counts.spilled_bytes + Float64(bytes)) / counts.budget
end

# A pool that spills is not refused, so it would write dead arrays to the host. Once the live ones alone
# are known not to fit, it goes back to collecting at the usual pace.
@noinline function collect_before_spilling(pool::Pool, bytes::Int)::Nothing
    fullness(pool, bytes) <= 0.5 && @atomic pool.is_overcommitted = false
    for (pace, full) in ((INCREMENTAL_PACE, false), (FULL_PACE, true))
        fullness(pool, bytes) > 1 || break
        if (@atomic pool.is_overcommitted)
            collect_at_pace(pace, full) || continue
        else
            collect_garbage(full)
        end
        note_collection!(pool, full)
        full && @atomic pool.is_overcommitted = fullness(pool, bytes) > 1
    end
    return nothing
end

@inline function note_operation!(pool::Pool)::Nothing
    count = @atomic pool.operations += 1
    count % OPERATIONS_PER_COLLECTION == 0 && collect_at_pace(INCREMENTAL_PACE, false)
    return nothing
end

# In a task of its own, because finalizers do not run in one that holds a lock.
collect_garbage(full::Bool)::Nothing = wait(Threads.@spawn GC.gc(full))

# Twice, since what a finalizer's object refers to lasts one collection longer.
collect_all_garbage()::Nothing = foreach(collect_garbage, (true, true))
