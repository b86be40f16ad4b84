# The drainer takes back the tokens of all pools, and so wakes the tasks that sleep on them. It is a
# thread of its own, because Julia's event loop stands still while the main thread computes.
#
# It makes a round of the watched pools whenever its alarm rings, or a descriptor that is armed becomes
# readable. `update_arming!` says which those are. Its lock is taken before that of any pool's tokens.

@kwdef mutable struct Drainer
    const lock::ReentrantLock = ReentrantLock() # It guards the rest, and is held for a whole round.
    const pools::Vector{Resource} = Resource[] # These have tokens out, and must outlive them.
    const pauses::Vector{Base.Event} = Base.Event[] # The next round ends these.
    epoll::Cint = -1
    alarm::Cint = -1
    thread::UInt = 0
    is_stopping::Bool = false
    # With nothing in its event loop, Julia would sleep through a Ctrl-C.
    loop_keeper::Union{Base.AsyncCondition,Nothing} = nothing
end

const DRAINER = Drainer()

const ROUND_SECONDS = 0.01
const IDLE_PAUSE_SECONDS = 0.001

# ---- Linux ----

const CLOSE_ON_EXEC, CLOCK_MONOTONIC = 0o2000000, 1
const EPOLL_CTL_ADD, EPOLL_CTL_DEL, EPOLLIN = 1, 2, 1

# The flags come first on every processor, and the rest is unused.
const EpollEvent = NTuple{4,UInt32}

function system_result(name::String, result::Cint)::Cint
    systemerror(name, result < 0)
    return result
end

function wake_drainer_on(descriptor::Cint, is_wanted::Bool)::Nothing
    change = is_wanted ? EPOLL_CTL_ADD : EPOLL_CTL_DEL
    event = Ref{EpollEvent}((EPOLLIN, 0, 0, 0))
    result = @ccall epoll_ctl(DRAINER.epoll::Cint, change::Cint, descriptor::Cint, event::Ptr{Cvoid})::Cint
    system_result("epoll_ctl", result)
    return nothing
end

# This replaces any earlier alarm, and 0 sets none.
function set_alarm(seconds::Float64)::Nothing
    @assert islocked(DRAINER.lock) && seconds < 1
    times = Ref((0, 0, 0, ceil(Int, 1e9 * seconds)))
    @ccall timerfd_settime(DRAINER.alarm::Cint, 0::Cint, times::Ref{NTuple{4,Int}}, C_NULL::Ptr{Cvoid})::Cint
    return nothing
end

@eval function sleep_until_woken(event::Ptr{EpollEvent})::Cint
    address, epoll, most, timeout = cglobal(:epoll_wait), DRAINER.epoll, Cint(1), Cint(-1)
    $(Lib.gc_safe_call(Cint, Any[Cint, Ptr{EpollEvent}, Cint, Cint], [:epoll, :event, :most, :timeout]))
end

@eval function join_thread(thread::UInt)::Cint
    address, result = cglobal(:pthread_join), C_NULL
    $(Lib.gc_safe_call(Cint, Any[UInt, Ptr{Cvoid}], [:thread, :result]))
end

# ---- Rounds ----

# Returns whether the drainer is to go on. It has a frame of its own, so that no stack slot keeps a pool.
@noinline function drain_round()::Bool
    @lock DRAINER.lock begin
        filter!(pool -> visit!(pool.tokens::Tokens), DRAINER.pools)
        foreach(notify, DRAINER.pauses)
        empty!(DRAINER.pauses)
        DRAINER.is_stopping && return false
        set_alarm(any(pool -> (pool.tokens::Tokens).is_flowing, DRAINER.pools) ? ROUND_SECONDS : 0.0)
        return true
    end
end

function run_drainer(::Ptr{Cvoid})::Ptr{Cvoid}
    GC.enable_finalizers(false) # Those of a program with one thread need not be safe on another.
    event = Ref{EpollEvent}()
    while drain_round()
        GC.@preserve event sleep_until_woken(Base.unsafe_convert(Ptr{EpollEvent}, event))
    end
    return C_NULL
end

watch(pool::Resource)::Nothing = (@lock DRAINER.lock push!(DRAINER.pools, pool); nothing)

request_round()::Nothing = @lock DRAINER.lock set_alarm(IDLE_PAUSE_SECONDS)

# A short `sleep` that needs no event loop.
function pause()::Nothing
    ended = Base.Event()
    @lock DRAINER.lock begin
        isempty(DRAINER.pauses) && set_alarm(IDLE_PAUSE_SECONDS)
        push!(DRAINER.pauses, ended)
    end
    return wait(ended)
end

# ---- Starting and stopping ----

function start_drainer()::Nothing
    @lock DRAINER.lock begin
        if DRAINER.epoll < 0
            DRAINER.alarm = system_result(
                "timerfd_create", @ccall timerfd_create(CLOCK_MONOTONIC::Cint, CLOSE_ON_EXEC::Cint)::Cint
            )
            DRAINER.epoll = system_result("epoll_create1", @ccall epoll_create1(CLOSE_ON_EXEC::Cint)::Cint)
            wake_drainer_on(DRAINER.alarm, true)
        end
        DRAINER.thread == 0 || return nothing
        thread, start = Ref{UInt}(0), @cfunction(run_drainer, Ptr{Cvoid}, (Ptr{Cvoid},))
        code = @ccall pthread_create(thread::Ref{UInt}, C_NULL::Ptr{Cvoid}, start::Ptr{Cvoid}, 0::UInt)::Cint
        code == 0 || throw(SystemError("starting CLPool's thread", code))
        DRAINER.thread, DRAINER.loop_keeper = thread[], Base.AsyncCondition()
    end
    return nothing
end

# Julia tears itself down after the exit hooks, and a process that precompiles waits for all its threads.
function stop_drainer()::Nothing
    DRAINER.thread == 0 && return nothing
    @lock DRAINER.lock begin
        DRAINER.is_stopping = true
        set_alarm(eps())
    end
    join_thread(DRAINER.thread)
    close(DRAINER.loop_keeper)
    @lock DRAINER.lock DRAINER.thread, DRAINER.is_stopping = 0, false
    return nothing
end

# A system image may hold the state of the process that built it.
function reset_drainer()::Nothing
    DRAINER.epoll, DRAINER.thread, DRAINER.loop_keeper = -1, 0, nothing
    empty!(DRAINER.pools)
    return nothing
end
