@testset "devices" begin
    device = first(CLPool.devices())
    @test device.memory_bytes > 0 && device.kind in (:cpu, :gpu, :accelerator, :other)
    for choice in (device, device.id, device.name)
        @test Pool(pool -> CLPool.device(pool).name; device=choice) == device.name
    end
    @test_throws CLPool.NoDeviceError Pool(; device="no such device")
end

@testset "settings" begin
    @test Pool(pool -> stats(pool).budget; budget=2^20) == 2^20
    @test_throws "`budget` must be from 0" Pool(; budget=-1)
    @test_throws "compute_streams" Pool(; compute_streams=65)
    Pool(; compute_streams=1) do pool
        @test Array(DeviceArray(pool, [1])) == [1]
        @test stats(pool).streams > 0
    end
    @test_throws ":auto, :staged or :direct, not :fast" Pool(; transfer=:fast)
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
