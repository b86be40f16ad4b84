# Finding leaks, and labelling handles with the Julia code that made them. A stack trace is dear, so
# one is taken only during `find_leaks` and in pools with `debug=:leaks`.

const LEAK_SEARCHES = Threads.Atomic{Int}(0)

const SITES = Dict{Ptr{Cvoid},String}() # by instruction; empty for one of ours or Julia's
const SITES_LOCK = ReentrantLock()
const MAX_SITE_CHARACTERS = 200

function is_user_code(frame::StackTraces.StackFrame)::Bool
    file = String(frame.file)
    (frame.from_c || frame.line <= 0 || startswith(file, joinpath(@__DIR__, ""))) && return false
    return isabspath(file) ? !occursin("/julia/stdlib/", file) : Base.find_source_file(file) === nothing
end

function site_among(frames::Vector{StackTraces.StackFrame})::String
    index = findfirst(is_user_code, frames)
    return index === nothing ? "" : last("$(frames[index].file):$(frames[index].line)", MAX_SITE_CHARACTERS)
end

function site_at(instruction::Ptr{Cvoid})::String
    return @lock SITES_LOCK get!(() -> site_among(StackTraces.lookup(instruction)), SITES, instruction)
end

site_at(instruction::Base.InterpreterIP)::String = site_among(StackTraces.lookup(instruction))

@noinline function with_call_site(label::String)::String
    for instruction in backtrace()
        site = site_at(instruction)
        isempty(site) || return isempty(label) ? site : "$label at $site"
    end
    return label
end

@inline function label_here(label::AbstractString, wants_site::Bool)::String
    return wants_site || LEAK_SEARCHES[] > 0 ? with_call_site(String(label)) : String(label)
end

@inline label_here(label::AbstractString, pool::Pool)::String = label_here(label, pool.reports_leaks)

function leak_report(checkpoint::UInt64)::Vector{String}
    text, needed = UInt8[], Ref{UInt64}(0)
    while needed[] >= length(text)
        resize!(text, needed[] + 1)
        checked(record -> Lib.leak_report(NO_HANDLE, checkpoint, text, length(text), needed, record))
    end
    return split(String(resize!(text, needed[])), '\n'; keepempty=false)
end

# Work in flight holds its host arrays, the drainer its pool, and a pool its generated kernels.
@noinline function settle_open_pools()::Nothing
    for pool in open_pools()
        with_error_record(record -> finish(pool, record))
        forget_generated!(pool)
    end
    foreach(_ -> drain_round(), 1:2) # A pool is let go in the round after its last token.
    return nothing
end

"""
    find_leaks(f) -> Vector{String}

Call `f`, wait for the work in all pools, collect garbage, and return a line for each array, kernel,
pool or other object that was made meanwhile and is still alive. Each line ends with the file and line
that made it. Objects made by other tasks in that time count too, but not the default pool.

```julia
@testset "solver" begin
    leaks = find_leaks() do
        solve(pool, problem)
    end
    @test isempty(leaks)
end
```
"""
function find_leaks(f::Function)::Vector{String}
    checkpoint = Lib.leak_checkpoint()
    Threads.atomic_add!(LEAK_SEARCHES, 1)
    try
        call_and_forget(f)
    finally
        Threads.atomic_sub!(LEAK_SEARCHES, 1)
    end
    settle_open_pools()
    collect_all_garbage()
    settle_open_pools() # The pins of collected arrays end.
    return filter(line -> !occursin(PROCESS_POOL_LABEL, line), leak_report(checkpoint))
end

# In a frame of its own, so that no stack slot keeps the result.
@noinline call_and_forget(f::Function)::Nothing = (f(); nothing)
