@testset "devices" begin
    device = first(CLPool.devices())
    @test device.memory_bytes > 0 && device.kind in (:cpu, :gpu, :accelerator, :other)
    @test device.compute_units >= 1 && device.max_group_size >= 1
    @test min(device.local_bytes, device.constant_bytes) >= 16 * 1024
    for choice in (device, device.id, device.name)
        @test Pool(pool -> CLPool.device(pool).name; device=choice) == device.name
    end
    @test_throws CLPool.NoDeviceError Pool(; device="no such device")
end

@testset "the default pool" begin
    process = CLPool.default_pool()
    x = DeviceArray([1f0])
    @test x.pool === process === fetch(Threads.@spawn CLPool.default_pool())
    @test fetch(Kernel(SOURCE, "scale")(x, 2, Out([0f0]); global_size=1)) == [2]
    Pool() do pool
        with_pool(pool) do
            made = Any[similar(typeof(x), 2), convert(DeviceArray, [1f0]), StagingArray{Int}(undef, 1)]
            @test all(item -> item.pool === pool, push!(made, Kernel(SOURCE, "scale")))
            @test similar(x).pool === DeviceArray(x).pool === process
            @test with_pool(CLPool.default_pool, process) === process
            VERSION >= v"1.11" && @test fetch(Threads.@spawn CLPool.default_pool()) === pool
        end
        @test_throws "mine" with_pool(() -> error("mine"), pool)
        @test isopen(pool) && CLPool.default_pool() === process
    end
    close(process)
    @test find_leaks(() -> Array(DeviceArray([1f0])[1:-1:1])) == []
    @test isopen(CLPool.default_pool())
end

@testset "settings" begin
    @test_throws "`max_lent_bytes` must be from 0" Pool(; max_lent_bytes=-1)
    @test Pool(pool -> stats(pool).budget; budget=2^20) == 2^20
    @test_throws "`budget` must be from 0" Pool(; budget=-1)
    @test_throws "compute_streams" Pool(; compute_streams=65)
    Pool(; compute_streams=1) do pool
        @test Array(DeviceArray(pool, [1])) == [1]
        @test stats(pool).streams > 0
    end
    @test Pool(pool -> stats(pool).spill_budget; spill_budget=2^21) == 2^21
    @test_throws "`spill_budget` must be from 0" Pool(; spill_budget=-1)
    @test_throws "`registered_budget` must be from 0" Pool(; registered_budget=-1)
    @test_throws "`trim_delay_ms` must be from 0" Pool(; trim_delay_ms=-1)
    @test_throws "a number or :off, not :never" Pool(; trim_delay_ms=:never)
    @test_throws ":auto, :staged, :direct, :pinned, :merged or :wrapped, not :fast" Pool(; transfer=:fast)
    @test_throws "not :everything" Pool(; debug=[:guard, :everything])
    @test_throws "NUL" Pool(; label="a\0b")
    Pool(; debug=:poison) do pool
        @test Array(DeviceArray{UInt8}(pool, undef, 3)) == fill(Lib.POISON_BYTE, 3)
    end
    mktempdir() do folder
        trace = joinpath(folder, "trace.json")
        Pool(; trace) do pool
            transfer!(DeviceArray{Float32}(pool, undef, 4), ones(Float32, 4); label="my upload")
        end
        @test occursin("my upload", read(trace, String))
    end
end

function scales_batches(pool::Pool)::Bool
    scale = Kernel(pool, SOURCE, "scale")
    batches = [pattern(Float32, 1024) .+ i for i in 1:64]
    jobs = [launch(scale, Lent(x), 2f0, Out(similar(x)); global_size=length(x)) for x in batches]
    return fetch.(jobs) == 2 .* batches
end

@testset "forced routes" begin
    @test Pool(scales_batches; transfer=:pinned)
    counters = (staged=:staged_bytes, merged=:merged_launches, wrapped=:wrapped_bytes)
    @testset "$transfer" for (transfer, counter) in pairs(counters)
        Pool(; transfer) do pool
            # Launches are merged only if they come close together, which a busy machine can prevent.
            @test eventually() do
                scales_batches(pool) || error("a batch is wrong")
                stats(pool)[counter] > 0
            end
        end
    end
end

@testset "host data and device times through the raw layer" begin
    pool, buffer, op = Ref(Lib.NO_HANDLE), Ref(Lib.NO_HANDLE), Ref(Lib.NO_HANDLE)
    host, found, times = pattern(Float32, 2^16), zeros(Float32, 2^16), Lib.blank(Lib.Times)
    @test Lib.pool_open(Lib.Config(; timing=1), pool, C_NULL) == Lib.OK
    @test Lib.buffer_from_host(pool[], Lib.FLOAT, host, 2^16, "raw", buffer, C_NULL) == Lib.OK
    first_row = Lib.Rect(; buffer=buffer[])
    extent = Lib.Triple((2^15, 1, 1))
    @test Lib.fill_rect(first_row, extent, [7f0], 4, Lib.Submit(), op, C_NULL) == Lib.OK
    @test Lib.op_times(op[], Lib.FOREVER, times, C_NULL) == Lib.OK
    @test times[].copy_ns > 0 && times[].upload_ns == 0
    @test Lib.download_wait(found, buffer[], 0, 2^16, C_NULL) == Lib.OK
    @test found == [fill(7f0, 2^15); host[(2^15 + 1):end]]
    @test Lib.pool_close(pool[], C_NULL) == Lib.OK
    foreach(handle -> Lib.release(handle[]), (op, buffer, pool))
end

@testset "the cache" begin
    Pool() do pool
        CLPool.reserve!(pool, 4096, 2)
        before = stats(pool)
        foreach(free!, [DeviceArray{UInt8}(pool, undef, 4096) for _ in 1:2])
        @test (stats(pool).misses, stats(pool).hits) == (before.misses, before.hits + 2)
        @test stats(CLPool.trim!(pool; keep_bytes=4096)).cached_bytes == 4096
        @test stats(CLPool.trim!(pool)).reserved_bytes == 0
        @test CLPool.validate(pool) === nothing
    end
end

@testset "spilling" begin
    Pool(; budget=4 * 2^20, spill_budget=32 * 2^20) do pool
        increment = Kernel(pool, SOURCE, "increment")
        contents = [pattern(Float32, 2^18) .+ i for i in 1:16]
        arrays = [DeviceArray(pool, x) for x in contents]
        foreach(x -> launch(increment, x; global_size=length(x)), arrays)
        wait(pool)
        counts = stats(pool)
        @test min(counts.spilled_bytes, counts.written_back_bytes, counts.fetched_bytes) >= 12 * 2^20
        @test counts.host_bytes >= counts.spill_reserved_bytes >= 12 * 2^20
        @test counts.device_allocations > 0
        @test all(Array(x) == before .+ 1 for (x, before) in zip(arrays, contents))
    end
end

@testset "dead arrays are collected rather than spilled" begin
    Pool(; budget=8MIB, spill_budget=64MIB) do pool
        old = Any[fill!(DeviceArray{UInt8}(pool, undef, 4MIB), 1)]
        foreach(_ -> GC.gc(false), 1:2)
        old[1] = nothing
        kept = fill!(DeviceArray{UInt8}(pool, undef, 5MIB), 2)
        litter(DeviceArray, pool, 50, MIB)
        @test fetch(Kernel(pool, SOURCE, "increment")(InOut(zeros(Float32, MIB ÷ 2)); global_size=1))[1] == 1
        @test stats(pool).written_back_bytes == stats(pool).spilled_bytes == 0 && all(==(2), Array(kept))
    end
end

@testset "hints" begin
    Pool(; budget=4 * 2^20, spill_budget=32 * 2^20) do pool
        x = DeviceArray(pool, pattern(Float32, 2^18))
        wait(pool)
        @test_throws ":needed_soon or :not_needed_soon, not :later" CLPool.hint!(x, :later)
        @test CLPool.hint!(x, :not_needed_soon) === x
        @test eventually(() -> stats(pool).written_back_bytes >= sizeof(x))
        free!(fill!(DeviceArray{Float32}(pool, undef, 2^20), 0))
        wait(pool)
        @test stats(pool).fetched_bytes == 0
        CLPool.hint!(view(x, 1:2:9), :needed_soon)
        @test eventually(() -> stats(pool).fetched_bytes >= sizeof(x))
        free!(x)
        @test_throws CLPool.HandleError CLPool.hint!(x, :needed_soon)
    end
end

@testset "the trim delay" begin
    keeping, trimming = pools = Pool(; trim_delay_ms=:off), Pool(; trim_delay_ms=10)
    foreach(pool -> free!(DeviceArray{UInt8}(pool, undef, 2^24)), pools)
    @test eventually(() -> stats(trimming).reserved_bytes == 0)
    @test stats(keeping).reserved_bytes >= 2^24
    foreach(close, pools)
end

@testset "the allocation trace" begin
    mktempdir() do folder
        allocation_trace = joinpath(folder, "allocations.txt")
        Pool(pool -> free!(DeviceArray{Float32}(pool, undef, 1000)); allocation_trace)
        @test occursin(r"^a (\d+) 4000\nf \1$"m, read(allocation_trace, String))
    end
end

@testset "after close" begin
    pool = Pool()
    x, region = DeviceArray(pool, Float32[1, 2]), StagingArray(pool, Float32[3, 4])
    op = transfer!(zeros(Float32, 2), x)
    close(pool)
    close(pool)
    @test !isopen(pool) && occursin("closed", repr(pool))
    @test fetch(op) == [1, 2]
    @test region == [3, 4]
    @test_throws CLPool.ClosedError Array(x)
    @test_throws CLPool.ClosedError similar(x)
    @test_throws CLPool.ClosedError wait(pool)
    @test_throws CLPool.ClosedError Kernel(pool, SOURCE, "scale")

    @test_throws "mine" Pool(opened -> (pool = opened; error("mine")))
    @test !isopen(pool)
end

@testset "a failed pool" begin
    pool, other = Pool(; debug=:guard), Pool()
    x = DeviceArray{Float32}(pool, undef, 4)
    op = launch(Kernel(pool, SOURCE, "scale"), ones(Float32, 8), 1f0, x; global_size=8, local_size=1)
    error = thrown(() -> wait(op))
    @test error isa CLPool.CorruptionError
    @test startswith(sprint(showerror, error), "CLPool.CorruptionError: ")
    @test isready(op) && repr(op) == "Operation(failed)"
    for later in (() -> wait(op), () -> wait(pool), () -> Array(x), () -> close(pool))
        @test thrown(later).message == error.message
    end
    @test !isopen(pool) && isempty(pool.tokens.entries)
    @test Array(DeviceArray(other, [1])) == [1]
    close(other)
end
