# Calls that may have to be made again. None of them waits inside the library: a task sleeps until
# the pool makes progress, or collects garbage, and then repeats the call.

# Hides a call's type, so that the slow paths are compiled once for all calls.
struct Retry
    call::Any
end

(retry::Retry)(record::ErrorRecord)::Status = retry.call(record)

# Makes a call, `call(record)::Status`, until it succeeds, and throws if it cannot.
@inline function persist(call::F, pool::Pool)::Nothing where {F}
    with_error_record() do record
        status = call(record)
        status == Lib.OK || recover(Retry(call), pool, status, record)
    end
    return nothing
end

# For calls that take memory, of which `bytes` are the device's.
function acquire(call::F, pool::Pool, bytes::Int)::Nothing where {F}
    make_room(pool, bytes)
    return persist(call, pool)
end

@noinline function make_room(pool::Pool, bytes::Int)::Nothing
    # Queue behind a task that has run out, or this one would take what it frees.
    islocked(pool.reclaiming) && @lock pool.reclaiming nothing
    pool.may_spill && bytes > 0 && collect_before_spilling(pool, bytes)
    return relieve_pressure(pool)
end

@noinline function recover(call::Retry, pool::Pool, status::Status, record::ErrorRecord)::Nothing
    status = retry_after_progress(call, pool, status, record)
    if status == Lib.ERROR_OUT_OF_MEMORY
        status = @lock pool.reclaiming retry_after_collections(call, pool, record)
    end
    status == Lib.OK || refuse(pool, record)
    return nothing
end

is_too_early(status::Status)::Bool = status == Lib.WOULD_BLOCK || status == Lib.PENDING

# An idle pool signals progress at once, although a copy may be waiting for its source's pool.
function pause_if_idle(pool::Pool)::Nothing
    counters(pool).operations_in_flight == 0 && pause()
    return nothing
end

function retry_after_progress(call::Retry, pool::Pool, status::Status, record::ErrorRecord)::Status
    while is_too_early(status)
        signal = Signal()
        asked = with_token(pool, signal) do token
            Lib.pool_notify(pool, Lib.WHEN_PROGRESS, token, C_NULL, C_NULL)
        end
        # Progress made before the request would never be signalled.
        status = call(record)
        is_too_early(status) || break
        asked == Lib.OK ? wait(signal) : yield()
        status = call(record)
        is_too_early(status) && pause_if_idle(pool)
    end
    return status
end

# The second full collection finds what finalizers on other threads had yet to release at the first.
function retry_after_collections(call::Retry, pool::Pool, record::ErrorRecord)::Status
    status = retry_after_progress(call, pool, call(record), record)
    for full in (false, true, true)
        status == Lib.ERROR_OUT_OF_MEMORY || break
        collect_garbage(full)
        note_collection!(pool, full)
        status = retry_after_progress(call, pool, call(record), record)
    end
    return status
end
