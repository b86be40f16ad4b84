# Device times, which need a pool with `timing`.

# While any task is in `@elapsed`, operations keep their handles.
const STOPWATCHES = Threads.Atomic{Int}(0)

timed_operations()::Union{Vector{Operation},Nothing} = get(task_local_storage(), :clpool_timed, nothing)

@noinline function note_timed(@nospecialize(op::Operation))::Nothing
    operations = timed_operations()
    operations === nothing || push!(operations, op)
    return nothing
end

is_timed(op::Operation)::Bool = Lib.op_times(op, 0, Lib.blank(Lib.Times), C_NULL) != Lib.ERROR_UNSUPPORTED

function raw_times(@nospecialize(op::Operation))::Lib.Times
    wait(op)
    answer = Lib.blank(Lib.Times)
    # The wait has released the handle unless there are times to ask for.
    Lib.op_times(op, 0, answer, C_NULL) == Lib.OK && return answer[]
    advice = "open it with `Pool(timing=true)`, or set CLPOOL_TIMING=on before its first use"
    throw(UnsupportedError("the pool does not time its work: $advice", Lib.ERROR_UNSUPPORTED, 0, nothing))
end

"""
    CLPool.times(op) -> (; upload, kernel, download, copy)

Wait for an [`Operation`](@ref), and give the seconds that the device spent on each kind of its commands,
without their waits. `copy` is for copies and fills within the device. The pool needs `timing=true`.
"""
function times(op::Operation)::@NamedTuple{upload::Float64, kernel::Float64, download::Float64, copy::Float64}
    raw = raw_times(op)
    return (upload=raw.upload_ns / 1e9, kernel=raw.kernel_ns / 1e9, download=raw.download_ns / 1e9,
        copy=raw.copy_ns / 1e9)
end

# Returns the operations of an enclosing `@elapsed`, if there is one.
function start_stopwatch()::Union{Vector{Operation},Nothing}
    outer = timed_operations()
    task_local_storage(:clpool_timed, Operation[])
    Threads.atomic_add!(STOPWATCHES, 1)
    return outer
end

function stop_stopwatch(outer::Union{Vector{Operation},Nothing})::Nothing
    outer === nothing || append!(outer, timed_operations())
    task_local_storage(:clpool_timed, outer)
    Threads.atomic_sub!(STOPWATCHES, 1)
    return nothing
end

# Each pool has a clock of its own.
function longest_span(operations::Vector{Operation})::Float64
    spans = IdDict{Pool,NTuple{2,UInt64}}()
    for op in operations
        (; started_ns, ended_ns) = raw_times(op)
        ended_ns == 0 && continue # It had no command.
        earliest, latest = get(spans, op.pool, (started_ns, ended_ns))
        spans[op.pool] = (min(earliest, started_ns), max(latest, ended_ns))
    end
    return maximum(span -> (span[2] - span[1]) / 1e9, values(spans); init=0.0)
end

"""
    CLPool.@elapsed expression -> Float64

Evaluate `expression`, wait for the work that this task submitted meanwhile, and give the seconds on the
device's clock from the start of its first command to the end of its last. With several pools it is the
longest such span. They need `timing=true`.
"""
macro elapsed(expression::Any)
    return quote
        local outer = start_stopwatch()
        local operations = timed_operations()
        $(Expr(:tryfinally, esc(expression), :(stop_stopwatch(outer))))
        longest_span(operations)
    end
end
