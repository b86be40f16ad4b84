# The pool and the garbage collector.

@noinline function start_and_drop(pool, gate, finalized)
    watched(array) = finalizer(array -> (push!(finalized, first(array)); nothing), array)
    scale = Kernel(pool, SOURCE, "scale")
    source, scaled, downloaded = (watched(fill(3f0, MIB)) for _ in 1:3)
    launch(scale, Lent(source), 2f0, Out(scaled); global_size=MIB, after=gate.event)
    transfer!(downloaded, fill!(DeviceArray{Float32}(pool, undef, MIB), 9); after=gate.event)
    return nothing
end

@testset "host arrays live until their work is done, and no longer" begin
    Pool() do pool
        finalized = sizehint!(Float32[], 3)
        with_gate(pool) do gate
            start_and_drop(pool, gate, finalized)
            GC.gc()
            GC.gc()
            @test isempty(finalized)
        end
        @test collected(() -> length(finalized) == 3)
        @test sort(finalized) == [3, 6, 9]
        @test stats(pool).live_bytes == 0
    end
end

@testset "memory that is freed in use and taken again keeps both results right" begin
    Pool(; budget=MIB) do pool
        x = fill!(DeviceArray{Float32}(pool, undef, MIB ÷ 4), 1)
        first_result, y = with_gate(pool) do gate
            op = transfer!(zeros(Float32, size(x)), x; after=gate.event)
            free!(x)
            op, DeviceArray(pool, fill(2f0, size(x)))
        end
        @test all(==(1), fetch(first_result)) && all(==(2), Array(y))
    end
end

@testset "a view keeps its staging region" begin
    Pool() do pool
        part = view(StagingArray(pool, pattern(Float32, 1000)), 999:1000)
        GC.gc()
        fill!(StagingArray{Float32}(pool, undef, 1000), 0)
        @test part == [999, 1000]
    end
end

@testset "out of memory" begin
    Pool(; budget=8MIB, staging_budget=32MIB) do pool
        litter(DeviceArray, pool, 100, MIB)
        litter(StagingArray, pool, 100, 4MIB)
        @lock ReentrantLock() litter(DeviceArray, pool, 50, MIB)
        foreach(wait, [Threads.@spawn litter(DeviceArray, pool, 100, MIB) for _ in 1:4])
        @test stats(pool).hits + stats(pool).misses == 550

        old = Any[DeviceArray{UInt8}(pool, undef, 8MIB)]
        error = thrown(() -> DeviceArray{UInt8}(pool, undef, MIB))
        @test error isa CLPool.OutOfPoolMemoryError && occursin("budget", error.message)

        # It has outlived collections, so only a full one finds it dead. A launch needs memory too.
        GC.gc(false)
        old[1] = nothing
        @test fetch(launch(Kernel(pool, SOURCE, "increment"), InOut([1f0]); global_size=1)) == [2]
    end
end

@testset "pressure brings a collection long before the budget is spent" begin
    Pool(; budget=1024MIB) do pool
        for _ in 1:100
            @atomic CLPool.INCREMENTAL_PACE.not_before = 0
            litter(DeviceArray, pool, 1, 8MIB)
        end
        @test stats(pool).peak_requested_bytes <= 128MIB
    end
end

@testset "many small temporaries bring a quick collection ahead of its turn" begin
    pace = CLPool.INCREMENTAL_PACE
    function peak(recent_ns)
        return Pool() do pool
            for _ in 1:200
                @atomic pace.not_before = typemax(UInt64) - 1
                pace.recent_ns = recent_ns
                litter(DeviceArray, pool, 1, MIB)
            end
            stats(pool).peak_reserved_bytes
        end
    end
    @test peak((10^9, 10^6, 10^9)) < 128MIB
    GC.gc(false) # Julia's own next collection is then far off.
    @test peak((10^9, 10^9, 10^9)) > 128MIB
    @atomic pace.not_before = 0
end

@testset "collections keep to their share of the time" begin
    pace = CLPool.Pace(10^6, 0)
    @test CLPool.collect_at_pace(pace, false)
    @test !CLPool.collect_at_pace(pace, false)
end

@noinline function launch_and_drop(kernel, x, count)
    foreach(_ -> launch(kernel, x; global_size=1), 1:count)
    return nothing
end

@testset "dropped operations leave nothing behind" begin
    Pool() do pool
        increment, x = Kernel(pool, SOURCE, "increment"), DeviceArray(pool, [0f0])
        checkpoint = Lib.leak_checkpoint()
        launch_and_drop(increment, x, 100_000)
        @test Array(x) == [100_000]
        @test collected(() -> isempty(CLPool.leak_report(checkpoint)))
    end
end

orders(items) =
    isempty(items) ? [Int[]] : [[item; rest] for item in items for rest in orders(setdiff(items, item))]

@noinline function finalize_with_work_pending(order)
    pool, host = Pool(), zeros(Float32, 4)
    increment, x = Kernel(pool, SOURCE, "increment"), DeviceArray(pool, ones(Float32, 4))
    with_gate(pool) do gate
        op = launch(increment, x; global_size=4, after=gate.event)
        transfer!(host, x)
        foreach(index -> finalize((pool, increment, x, op)[index]), order)
    end
    return host
end

@testset "finalizers in every order, with work pending" begin
    checkpoint = Lib.leak_checkpoint()
    hosts = map(finalize_with_work_pending, orders(1:4))
    @test eventually(() -> all(==(fill(2, 4)), hosts))
    @test collected(() -> isempty(CLPool.leak_report(checkpoint)))
end
