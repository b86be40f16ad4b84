# Calls that may have to be made again. None of them waits inside the library: a task sleeps until
# the pool makes progress, or collects garbage, and then repeats the call.

# Makes a call, `call(record)::Status`, until it succeeds, and throws if it cannot.
@inline function persist(call::F, pool::Pool)::Nothing where {F}
    with_error_record() do record
        status = call(record)
        status == Lib.OK || recover(call, pool, status, record)
    end
    return nothing
end

# For calls that take memory. They queue behind a task that has run out, or they would take what it frees.
function acquire(call::F, pool::Pool)::Nothing where {F}
    islocked(pool.reclaiming) && @lock pool.reclaiming nothing
    relieve_pressure(pool)
    return persist(call, pool)
end

@noinline function recover(call::F, pool::Pool, status::Status, record::ErrorRecord)::Nothing where {F}
    status = retry_after_progress(call, pool, status, record)
    if status == Lib.ERROR_OUT_OF_MEMORY
        status = @lock pool.reclaiming retry_after_collections(call, pool, record)
    end
    status == Lib.OK || refuse(pool, record)
    return nothing
end

is_too_early(status::Status)::Bool = status == Lib.WOULD_BLOCK || status == Lib.PENDING

function retry_after_progress(call::F, pool::Pool, status::Status, record::ErrorRecord)::Status where {F}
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
    end
    return status
end

# The second full collection finds what finalizers on other threads had yet to release at the first.
function retry_after_collections(call::F, pool::Pool, record::ErrorRecord)::Status where {F}
    status = retry_after_progress(call, pool, call(record), record)
    for full in (false, true, true)
        status == Lib.ERROR_OUT_OF_MEMORY || break
        collect_garbage(full)
        note_collection!(pool, full)
        status = retry_after_progress(call, pool, call(record), record)
    end
    return status
end
