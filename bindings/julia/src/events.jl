# What an operation waits for besides its data: `cl_event`s, and other operations.

const Events = Union{Ptr,Operation,Tuple,AbstractVector}

const NO_EVENTS = Ptr{Cvoid}[]

"""
    CLPool.cl_event(op) -> Ptr{Cvoid}

A `cl_event`, which you release, for the end of an [`Operation`](@ref) on the device; or `C_NULL` if it
is known to be done. A download's bytes may reach the host array later than the event.
"""
function cl_event(op::Operation)::Ptr{Cvoid}
    event = Ref(C_NULL)
    persist(op.pool) do record
        status = Lib.op_event(op, 0, event, record)
        (@atomic op.succeeded) ? Lib.OK : status
    end
    return event[]
end

writes_host(result::Any)::Bool = result isa StridedArray
writes_host(results::Tuple)::Bool = any(writes_host, results)

# An event serves only in its own context, and another pool does not know when a download's bytes arrive.
function can_wait_on_device(pool::Pool, op::Operation)::Bool
    op.pool === pool && return true
    return isopen(op.pool) && !writes_host(op.result) && cl_context(op.pool) == cl_context(pool)
end

# Calls `f` with the `cl_event`s that stand for `after`.
@inline with_events(f::F, ::Pool, ::Tuple{}) where {F} = f(NO_EVENTS)

function with_events(f::F, pool::Pool, after::Events) where {F}
    given, exported = Ptr{Cvoid}[], Ptr{Cvoid}[]
    try
        for item in (after isa Union{Ptr,Operation} ? (after,) : after)
            if !(item isa Operation)
                push!(given, item)
            elseif isready(item) || !can_wait_on_device(pool, item)
                wait(item)
            else
                event = cl_event(item)
                event == C_NULL || push!(exported, event)
            end
        end
        return f(append!(given, exported))
    finally
        foreach(Lib.release_event, exported)
    end
end
