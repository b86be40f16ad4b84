# What takes a process of its own: the examples, exits, signals and finding the library.

const PACKAGE = pkgdir(CLPool)

function julia_command(arguments...)
    options = `--startup-file=no --threads=$(Threads.nthreads()) --project=$(Base.active_project())`
    return addenv(`$(Base.julia_cmd()) $options $arguments`, "CLPOOL_LIBRARY" => CLPool.library_path())
end

# Calls `f(process)`, then gives the exit code or the signal, and the rest of the output.
function outcome_of(f, command)
    complaints = IOBuffer()
    process = open(pipeline(command; stderr=complaints))
    watchdog = Timer(_ -> kill(process, Base.SIGKILL), 300)
    f(process)
    output = read(process, String)
    wait(process)
    close(watchdog)
    return (; process.exitcode, process.termsignal, output, complaints=String(take!(complaints)))
end

outcome_of(command) = outcome_of(Returns(nothing), command)
cleanly(output; exitcode=0) = (; exitcode, termsignal=0, output, complaints="")

const PRELUDE = """
using CLPool
pool = Pool()
churn = Kernel(pool, $(repr(SOURCE)), "churn")
"""

@testset "the stream example runs" begin
    example = joinpath(PACKAGE, "examples", "stream.jl")
    @test outcome_of(julia_command(example)) == cleanly("64 batches scaled correctly\n")
end

@testset "the solver example runs" begin
    example = joinpath(PACKAGE, "examples", "solver.jl")
    @test outcome_of(julia_command(example)) == cleanly("solved for 262144 unknowns\n")
end

# Threads stop for a collection by taking SIGSEGV, whose handler the driver replaces as it starts.
@testset "other threads collect during and after $first_call" for first_call in ("Pool()", "CLPool.devices()")
    Threads.nthreads() > 1 || continue
    script = """
    using CLPool
    done, rounds = Threads.Atomic{Bool}(false), Threads.Atomic{Int}(0)
    collect_until_done() = while !done[]
        Threads.atomic_add!(rounds, 1) % 4 == 0 ? GC.gc(false) : GC.safepoint()
        yield()
    end
    function await_rounds()
        goal = rounds[] + 200
        timedwait(() -> rounds[] > goal, 120; pollint=0.005) == :ok || error("the collectors have stalled")
    end
    collectors = [Threads.@spawn collect_until_done() for _ in 1:3]
    await_rounds()
    $first_call
    await_rounds()
    done[] = true
    foreach(wait, collectors)
    print(GC.enable(true))"""
    # A run meets the race only now and then.
    for _ in 1:4
        @test outcome_of(julia_command("-e", script)) == cleanly("true")
    end
end

@testset "exit with work in flight, in a pool that is held and one that was dropped" begin
    script = """
    atexit(() -> print(host)) # runs after the package's hook
    $PRELUDE
    host = [0f0]
    foreach(_ -> launch(churn, InOut(host), Int32(5 * 10^7); global_size=1), 1:4)
    function start_and_drop(pool)
        source = "kernel void fresh(global float *x) { *x = \$(time_ns()).0f; }"
        launch(Kernel(pool, source, "fresh"), DeviceArray{Float32}(pool, undef, 1); global_size=1)
        return nothing
    end
    start_and_drop(Pool(; cache="off"))
    GC.gc()
    exit(3)"""
    for threads in unique([1, Threads.nthreads()])
        @test outcome_of(julia_command("-t$threads", "-e", script)) == cleanly("Float32[2.0]"; exitcode=3)
    end
end

# A process that is compiling, or waiting for a core, is in another state.
is_asleep(process) = occursin(") S ", read("/proc/$(getpid(process))/stat", String))

@testset "signals" begin
    # The gate stays shut, so only a signal can end each wait.
    script = """
    $PRELUDE
    wait(launch(churn, InOut([0f0]), Int32(10^7); global_size=1)) # Julia's compiler can swallow a signal
    Base.exit_on_sigint(false)
    context = CLPool.cl_context(pool)
    gate = @ccall $(repr(OPENCL)).clCreateUserEvent(context::Ptr{Cvoid}, C_NULL::Ptr{Cvoid})::Ptr{Cvoid}
    op = launch(churn, InOut([0f0]), Int32(1); global_size=1, after=gate)
    for round in 1:3
        try
            println("waiting")
            wait(op)
        catch error
            println(typeof(error))
        end
    end"""
    # With more threads Julia itself can lose a SIGINT, even in a wait for an `Event`.
    outcome = outcome_of(julia_command("--threads=1", "-e", script)) do process
        for signal in (Base.SIGINT, Base.SIGINT, Base.SIGTERM)
            @test readline(process) == "waiting"
            sleep(0.3)
            @test eventually(() -> is_asleep(process))
            kill(process, signal)
            signal == Base.SIGINT && @test readline(process) == "InterruptException"
        end
    end
    @test outcome.termsignal == Base.SIGTERM
end

@testset "a library that cannot be loaded" begin
    script = """
    using CLPool
    library = ENV["CLPOOL_LIBRARY"]
    for setting in ("/no/such/folder", "libm.so.6", dirname(library), library)
        ENV["CLPOOL_LIBRARY"] = setting
        println(try samefile(CLPool.library_path(), library) catch error sprint(showerror, error) end)
    end"""
    output = outcome_of(julia_command("-e", script)).output
    @test occursin("CLPOOL_LIBRARY=/no/such/folder", output) && occursin("./dev install --prefix DIR", output)
    @test occursin("libm.so.6 is not clpool", output)
    @test endswith(output, "true\ntrue\n")
end
