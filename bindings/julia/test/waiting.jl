Pool() do pool
    x = DeviceArray(pool, ones(Float32, 16))
    download(gate) = transfer!(zeros(Float32, 16), x; after=gate.event)

    @testset "waiters let tasks and collections run" begin
        with_gate(pool) do gate
            op = download(gate)
            waiters = [[Threads.@spawn fetch(op) for _ in 1:6]; @async fetch(op)]
            finisher = Threads.@spawn wait(pool)
            @test eventually(() -> sleepers(pool) == 8)
            wait(Threads.@spawn GC.gc())
            @test !isready(op) && repr(op) == "Operation(in flight)"
            @test !any(istaskdone, waiters) && !istaskdone(finisher)
            open_gate(gate)
            @test all(==(ones(16)), fetch.(waiters))
            @test fetch(finisher) === nothing
            @test isready(op) && repr(op) == "Operation(done)"
        end
    end

    @testset "a wait can be interrupted and repeated" begin
        with_gate(pool) do gate
            op = download(gate)
            waiter = @async thrown(() -> wait(op))
            @test eventually(() -> sleepers(pool) == 1)
            schedule(waiter, InterruptException(); error=true)
            @test fetch(waiter) isa InterruptException
            open_gate(gate)
            @test fetch(op) == ones(16)
        end
        @test eventually(() -> isempty(pool.tokens.entries))
    end

    @testset "a staging array can be awaited for reading or writing" begin
        region = StagingArray(pool, ones(Float32, 16))
        with_gate(pool) do gate
            transfer!(x, region; after=gate.event)
            wait(region; readonly=true)
            writer = Threads.@spawn wait(region)
            @test eventually(() -> sleepers(pool) == 1) && !istaskdone(writer)
            open_gate(gate)
            wait(writer)
        end
        transfer!(region, fill!(similar(x), 5))
        wait(region; readonly=true)
        @test region == fill(5, 16)
    end

    @testset "a copied source that earlier work writes makes only its task wait" begin
        with_gate(pool) do gate
            host = zeros(Float32, 16)
            transfer!(host, x; after=gate.event)
            copier = @async Array(DeviceArray(pool, host))
            @test eventually(() -> sleepers(pool) == 1)
            open_gate(gate)
            @test fetch(copier) == ones(16)
        end
    end
end

@testset "at $limit only the task waits" for limit in (:max_operations => 2, :max_lent_bytes => 32)
    Pool(; (limit,)...) do pool
        increment, host = Kernel(pool, SOURCE, "increment"), zeros(Float32, 4)
        with_gate(pool) do gate
            launch(increment, InOut(host); global_size=4, after=gate.event)
            submitter = @async foreach(_ -> launch(increment, InOut(host); global_size=4), 1:50)
            @test eventually(() -> sleepers(pool) == 1) && !istaskdone(submitter)
            open_gate(gate)
            wait(submitter)
        end
        wait(pool)
        @test host == fill(51, 4)
    end
end

@testset "a copy that its source's pool holds up does not spin" begin
    source_pool, pool = Pool(; max_operations=1), Pool()
    x, y = DeviceArray(source_pool, [3f0]), DeviceArray(pool, [0f0])
    foreach(wait, (source_pool, pool))
    with_gate(source_pool) do gate
        transfer!(x, [4f0]; after=gate.event)
        requests() = @lock pool.tokens.lock pool.tokens.latest
        copier = @async transfer!(y, x)
        @test eventually(() -> requests() > 10)
        start, before = time(), requests()
        sleep(0.2)
        @test requests() - before <= 10 + 2 * (time() - start) / CLPool.IDLE_PAUSE_SECONDS
        @test !istaskdone(copier)
        open_gate(gate)
        wait(copier)
    end
    @test Array(y) == [4]
    foreach(close, (source_pool, pool))
end

@testset "close lets other tasks run, and wakes the waiters" begin
    pool = Pool()
    x = DeviceArray(pool, ones(Float32, 4))
    with_gate(pool) do gate
        op = transfer!(zeros(Float32, 4), x; after=gate.event)
        waiter = Threads.@spawn fetch(op)
        closers = [Threads.@spawn close(pool) for _ in 1:2]
        @test eventually(() -> sleepers(pool) == 3) && isopen(pool)
        open_gate(gate)
        foreach(wait, closers)
        @test fetch(waiter) == ones(4) && !isopen(pool)
    end
end

Threads.nthreads() > 1 && @testset "a collection does not wait for a thread inside the library" begin
    Pool() do pool
        with_gate(pool) do gate
            op = transfer!(zeros(Float32, 4), DeviceArray(pool, ones(Float32, 4)); after=gate.event)
            # Builds and growth block like this call, but cannot be held for as long as a test likes.
            block(nanoseconds) = Lib.op_wait(op, nanoseconds, C_NULL)
            @test block(0) == Lib.PENDING
            blocked = Threads.@spawn block(30 * 10^9)
            while !istaskstarted(blocked)
                GC.safepoint()
            end
            Libc.systemsleep(0.2)
            GC.gc(false)
            open_gate(gate)
            @test fetch(blocked) == Lib.OK
        end
    end
end

Threads.nthreads() > 1 && @testset "a worker's waits end while the main thread computes" begin
    source_pool, pool = Pool(; max_operations=1), Pool()
    x, y = DeviceArray(source_pool, [3f0]), DeviceArray(pool, [0f0])
    foreach(wait, (source_pool, pool))
    with_gate(source_pool) do gate
        op = transfer!(x, [4f0]; after=gate.event)
        workers = [Threads.@spawn(wait(op)), Threads.@spawn(Array(copyto!(y, x)))]
        @test eventually(() -> sleepers(source_pool) == 1 && stats(source_pool).stalls > 0)
        # Nothing from here on yields, so the main thread runs neither tasks nor the event loop.
        open_gate(gate)
        deadline = time() + 60
        while !all(istaskdone, workers) && time() < deadline
            GC.safepoint()
        end
        @test all(istaskdone, workers) && fetch(workers[2]) == [4]
    end
    foreach(close, (source_pool, pool))
end

@testset "work that fails wakes its waiter, and gives its host array back" begin
    pool = Pool()
    x = DeviceArray(pool, ones(Float32, 4))
    wait(pool) # PoCL can abort if an event fails just as earlier work ends
    with_gate(pool) do gate
        op = transfer!(zeros(Float32, 4), x; after=gate.event)
        waiter = Threads.@spawn thrown(() -> fetch(op))
        @test eventually(() -> sleepers(pool) == 1)
        open_gate(gate, -5)
        @test fetch(waiter) isa CLPool.PoolFailedError
    end
    @test eventually(() -> isempty(pool.tokens.entries))
    @test_throws CLPool.PoolFailedError close(pool)
end

function scale_and_check(scale, pool, seed)
    host = fill(Float32(seed), 1 + seed % 5000)
    doubled(x, y) = fetch(launch(scale, x, 2f0, Out(y); global_size=length(y), local_size=1))
    isodd(seed) && return doubled(Lent(host), similar(host)) == 2host
    x = DeviceArray(pool, host)
    return Array(doubled(x, similar(x))) == 2host
end

@testset "many tasks, with collections during the transfers: $transfer" for transfer in (:direct, :staged)
    Pool(; transfer, max_operations=8) do pool
        scale = Kernel(pool, SOURCE, "scale")
        workers = map(1:8) do worker
            Threads.@spawn all(1:150) do round
                round % 30 == worker && GC.gc(round == 61)
                scale_and_check(scale, pool, 1000worker + round)
            end
        end
        @test all(fetch, workers)
        @test CLPool.validate(pool) === nothing
        @test eventually(() -> isempty(pool.tokens.entries))
    end
end

@testset "closing under busy tasks ends each with ClosedError" for _ in 1:10
    pool = Pool()
    scale = Kernel(pool, SOURCE, "scale")
    work() = all(seed -> (yield(); scale_and_check(scale, pool, seed)), 1:typemax(Int))
    workers = [Threads.@spawn thrown(work) for _ in 1:4]
    @test eventually(() -> stats(pool).operations > 20)
    close(pool)
    @test all(worker -> fetch(worker) isa CLPool.ClosedError, workers)
    @test isempty(pool.tokens.entries)
end
