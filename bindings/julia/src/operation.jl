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

const NO_EVENTS = Ptr{Cvoid}[]

event_list(::Tuple{})::Vector{Ptr{Cvoid}} = NO_EVENTS
event_list(event::Ptr)::Vector{Ptr{Cvoid}} = Ptr{Cvoid}[event]
event_list(events::Union{Tuple,AbstractVector})::Vector{Ptr{Cvoid}} = Ptr{Cvoid}[event for event in events]

const Events = Union{Ptr,Tuple,AbstractVector}

# Makes a submitting call, `call(options, op, record)::Status`, which is lent the host arrays in `lent`.
@inline function submit(
    call::F, pool::Pool, result::R, lent::Tuple, label::AbstractString, after::Events
)::Operation{R} where {F,R}
    note_operation!(pool)
    op = owning(Operation{R}(NO_HANDLE, false, pool, result))
    site = label_here(label, pool)
    events = event_list(after)
    GC.@preserve site events persist(pool) do record
        with_token(pool, lent) do token
            options = Lib.Submit(;
                flags=Lib.NO_WAIT, token, label=c_string(site),
                wait_events=pointer(events), wait_event_count=length(events),
            )
            call(options, Into(op), record)
        end
    end
    return op
end

function outcome(op::Operation, timeout_ns::Int, record::ErrorRecord)::Status
    (@atomic op.succeeded) && return Lib.OK
    status = Lib.op_wait(op, timeout_ns, record)
    if status == Lib.OK
        @atomic op.succeeded = true
        release(op)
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
