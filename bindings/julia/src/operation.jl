"""
    Operation

Work that [`launch`](@ref) or [`transfer!`](@ref) has submitted. It runs to its end whether or not the
`Operation` is kept.

`wait(op)` returns once the bytes are at their destination, and throws if the work failed. `fetch(op)`
waits and returns the outputs. Both let other tasks and the collector run, can be interrupted, and may
be repeated from any task. `isready(op)` tells whether they would return at once.
"""
mutable struct Operation{R} <: Resource
    handle::Handle
    @atomic succeeded::Bool # set before the handle is released
    const pool::Pool
    const result::R
end

function outcome(op::Operation, timeout_ns::Int, record::ErrorRecord)::Status
    (@atomic op.succeeded) && return Lib.OK
    status = Lib.op_wait(op, timeout_ns, record)
    if status == Lib.OK
        @atomic op.succeeded = true
        is_timed(op) || release(op)
    end
    return (@atomic op.succeeded) ? Lib.OK : status
end

function Base.wait(op::Operation)::Nothing
    checked() do record
        while (status = outcome(op, SPIN_NANOSECONDS, record)) == Lib.PENDING
            signal = Signal()
            asked = with_token(token -> Lib.op_notify(op, token, C_NULL, record), op.pool, signal)
            # The other two mean that it has retired.
            asked in (Lib.OK, Lib.ERROR_CLOSED, Lib.ERROR_HANDLE) || return asked
            asked == Lib.OK && wait(signal)
        end
        return status
    end
end

function Base.fetch(op::Operation{R})::R where {R}
    wait(op)
    return op.result
end

Base.isready(op::Operation)::Bool = outcome(op, 0, ErrorRecord(C_NULL)) != Lib.PENDING

function Base.show(io::IO, op::Operation)
    status = outcome(op, 0, ErrorRecord(C_NULL))
    state = status == Lib.OK ? "done" : status == Lib.PENDING ? "in flight" : "failed"
    return print(io, "Operation(", state, ")")
end
