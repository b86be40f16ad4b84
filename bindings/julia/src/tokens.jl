# Tokens that are out with the library. A token's entry is either host memory that the library was
# lent, which it keeps from the collector, or a signal on which a task sleeps. Whoever issues a token
# takes back those that have returned, and the drainer takes back the rest.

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

@kwdef mutable struct Tokens
    const pool::Handle
    const descriptor::Cint
    const lock::ReentrantLock = ReentrantLock() # It guards the rest.
    const entries::Dict{UInt,Any} = Dict{UInt,Any}()
    const records::Vector{Lib.Record} = Vector{Lib.Record}(undef, RECORDS_AT_ONCE)
    latest::UInt = 0
    sleepers::Int = 0 # This many entries are signals.
    returned::Int = 0 # This many have come back since the drainer's last round.
    is_watched::Bool = false # The drainer has the pool on its list, or is about to.
    is_flowing::Bool = false # Some came back in the last round, so the drainer's alarm is set.
    is_armed::Bool = false # The descriptor wakes the drainer.
    closed::Bool = false
end

# In a stream, waking the drainer for each token would take time from the pool's thread.
function update_arming!(tokens::Tokens)::Nothing
    @assert islocked(tokens.lock)
    wanted = tokens.is_watched && !tokens.closed && (tokens.sleepers > 0 || !tokens.is_flowing)
    wanted == tokens.is_armed || wake_drainer_on(tokens.descriptor, wanted)
    tokens.is_armed = wanted
    return nothing
end

# Takes back the tokens that have returned.
function drain!(tokens::Tokens)::Nothing
    @assert islocked(tokens.lock)
    count, stride = Ref{UInt32}(RECORDS_AT_ONCE), sizeof(Lib.Record)
    while count[] == RECORDS_AT_ONCE && !tokens.closed
        count[] = 0
        status = Lib.pool_drain(tokens.pool, tokens.records, RECORDS_AT_ONCE, stride, count, C_NULL)
        tokens.closed = status != Lib.OK
        for record in view(tokens.records, 1:count[])
            entry = pop!(tokens.entries, UInt(record.token))
            if entry isa Signal
                tokens.sleepers -= 1
                entry.status = record.status
                notify(entry.event)
            end
        end
        tokens.returned += count[]
    end
    return nothing
end

# The drainer's visit. It tells whether the pool is to stay on the list.
function visit!(tokens::Tokens)::Bool
    @lock tokens.lock begin
        drain!(tokens)
        tokens.is_flowing, tokens.returned = tokens.returned > 0, 0
        tokens.is_watched = !tokens.closed && (tokens.is_flowing || !isempty(tokens.entries))
        update_arming!(tokens)
        return tokens.is_watched
    end
end

@noinline function issue!(pool::Resource, tokens::Tokens, @nospecialize(entry::Any))::UInt
    token, was_watched = @lock tokens.lock begin
        isempty(tokens.entries) || drain!(tokens)
        tokens.entries[tokens.latest += 1] = entry
        tokens.sleepers += entry isa Signal
        was_watched, tokens.is_watched = tokens.is_watched, true
        update_arming!(tokens)
        tokens.latest, was_watched
    end
    was_watched || watch(pool)
    return token
end

@noinline function withdraw!(tokens::Tokens, token::UInt)::Nothing
    is_last = @lock tokens.lock begin
        tokens.sleepers -= pop!(tokens.entries, token) isa Signal
        isempty(tokens.entries)
    end
    # No token is left to wake the drainer, which would keep the pool alive.
    is_last && request_round()
    return nothing
end

# Makes a call, `call(token)::Status`, and if it is accepted keeps `entry` until the token returns.
# Interrupts are held off, so an exception means that the library was not reached.
function with_token(call::F, pool::Resource, entry::E)::Status where {F,E}
    tokens = pool.tokens::Tokens
    return disable_sigint() do
        token = issue!(pool, tokens, entry)
        accepted = false
        try
            status = call(Ptr{Cvoid}(token))
            accepted = status == Lib.OK
            status
        finally
            accepted || withdraw!(tokens, token)
        end
    end
end

@inline with_token(call::F, ::Resource, ::Tuple{}) where {F} = call(C_NULL)::Status

# After the pool's close, when every token has returned. Nothing watches the descriptor afterwards.
function close_tokens!(tokens::Tokens)::Nothing
    disable_sigint() do
        @lock tokens.lock begin
            drain!(tokens)
            tokens.closed = true
            update_arming!(tokens)
        end
        drain_round()
    end
    return nothing
end
