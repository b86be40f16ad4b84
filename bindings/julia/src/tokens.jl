# Tokens that are out with the library. A token's entry is either the host arrays that an operation
# was lent, which it keeps from the collector, or a signal on which a task sleeps. While any are out,
# one task per pool sleeps on the pool's descriptor and takes them back.

mutable struct Signal
    const event::Base.Event
    status::Status
    Signal() = new(Base.Event(), Lib.PENDING)
end

function Base.wait(signal::Signal)::Status
    wait(signal.event)
    return signal.status
end

const RECORDS_AT_ONCE = 64

mutable struct Tokens
    const pool::Handle
    const descriptor::RawFD
    const lock::ReentrantLock # guards the rest
    const entries::Dict{UInt,Any}
    const records::Vector{Lib.Record}
    latest::UInt
    # Accepted less returned. Below the truth, even negative, between an acceptance and its count.
    outstanding::Int
    drainer::Union{Task,Nothing}
    # The pool, while the drainer runs. Not in the task, which an idle thread can hold long after its end.
    owner::Union{Resource,Nothing}
    closed::Bool
end

function Tokens(pool::Handle, descriptor::RawFD)
    records = Vector{Lib.Record}(undef, RECORDS_AT_ONCE)
    return Tokens(pool, descriptor, ReentrantLock(), Dict(), records, 0, 0, nothing, nothing, false)
end

# Takes back up to `most` of the tokens that have returned. Needs the lock.
function drain!(tokens::Tokens, most::Int)::Nothing
    count = Ref{UInt32}(0)
    while most > 0 && !tokens.closed
        capacity = min(most, RECORDS_AT_ONCE)
        status = Lib.pool_drain(tokens.pool, tokens.records, capacity, sizeof(Lib.Record), count, C_NULL)
        tokens.closed = status != Lib.OK
        for record in view(tokens.records, 1:count[])
            entry = pop!(tokens.entries, UInt(record.token))
            if entry isa Signal
                entry.status = record.status
                notify(entry.event)
            end
        end
        tokens.outstanding -= count[]
        most = count[] < capacity ? 0 : most - capacity
    end
    return nothing
end

# For a task that may never yield to the drainer. It leaves one token, or the drainer would not wake.
help_drain!(tokens::Tokens)::Nothing = drain!(tokens, tokens.outstanding - 1)

needs_drainer(tokens::Tokens)::Bool = tokens.outstanding > 0 && !tokens.closed

# Whether the drainer is to go on.
function drain_round!(tokens::Tokens)::Bool
    return disable_sigint() do
        @lock tokens.lock begin
            drain!(tokens, typemax(Int))
            needs_drainer(tokens)
        end
    end
end

function drain_until_none_is_out(tokens::Tokens)::Nothing
    watcher = FDWatcher(tokens.descriptor, true, false)
    try
        while drain_round!(tokens)
            wait(watcher)
        end
    finally
        close(watcher)
    end
    return nothing
end

function run_drainer(tokens::Tokens)::Nothing
    while true
        try
            drain_until_none_is_out(tokens)
            @lock tokens.lock needs_drainer(tokens) || return tokens.drainer = tokens.owner = nothing
        catch error
            # Ctrl-C lands in whichever task ran last, but it is meant for the main one.
            error isa InterruptException || rethrow()
            schedule(Base.roottask, error; error=true)
        end
    end
end

@noinline function issue!(tokens::Tokens, @nospecialize(entry::Any))::UInt
    @lock tokens.lock begin
        help_drain!(tokens)
        tokens.entries[tokens.latest += 1] = entry
        return tokens.latest
    end
end

@noinline withdraw!(tokens::Tokens, token::UInt) = @lock tokens.lock delete!(tokens.entries, token)

@noinline function note_accepted!(tokens::Tokens, pool::Resource)::Nothing
    @lock tokens.lock begin
        tokens.outstanding += 1
        if tokens.drainer === nothing && needs_drainer(tokens)
            tokens.owner = pool
            tokens.drainer = errormonitor(Threads.@spawn :interactive run_drainer(tokens))
        end
    end
    return nothing
end

# Makes a call, `call(token)::Status`, and if it is accepted keeps `entry` until the token returns.
# Interrupts are held off, so an exception means that the library was not reached.
function with_token(call::F, pool::Resource, entry::E)::Status where {F,E}
    tokens = pool.tokens::Tokens
    return disable_sigint() do
        token = issue!(tokens, entry)
        accepted = false
        try
            status = call(Ptr{Cvoid}(token))
            accepted = status == Lib.OK
            status
        finally
            accepted ? note_accepted!(tokens, pool) : withdraw!(tokens, token)
        end
    end
end

@inline with_token(call::F, ::Resource, ::Tuple{}) where {F} = call(C_NULL)::Status

function await_drainer(tokens::Tokens)::Nothing
    drainer = @lock tokens.lock tokens.drainer
    drainer === nothing || wait(drainer)
    return nothing
end

# After the pool's close, when every token has returned. Nothing watches the descriptor afterwards.
function close_tokens!(tokens::Tokens)::Nothing
    disable_sigint() do
        @lock tokens.lock begin
            drain!(tokens, typemax(Int))
            tokens.closed = true
        end
    end
    return await_drainer(tokens)
end
