# Makes a submitting call, `call(options, op, record)::Status`, which is lent the host arrays in `lent`.
@inline function submit(
    call::F, pool::Pool, result::R, lent::Tuple, label::AbstractString, after::Events
)::Operation{R} where {F,R}
    note_operation!(pool)
    op = owning(Operation{R}(NO_HANDLE, false, pool, result))
    site = label_here(label, pool)
    with_events(pool, after) do events
        GC.@preserve site events persist(pool) do record
            with_token(pool, lent) do token
                options = Lib.Submit(;
                    flags=Lib.NO_WAIT, token, label=c_string(site),
                    wait_events=pointer(events), wait_event_count=length(events),
                )
                call(options, Into(op), record)
            end
        end
    end
    STOPWATCHES[] > 0 && note_timed(op)
    return op
end

# For an operation that the caller never sees.
function discard(op::Operation)::Nothing
    STOPWATCHES[] > 0 || release(op)
    return nothing
end
