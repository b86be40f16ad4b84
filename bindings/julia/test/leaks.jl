const KEPT = Any[]

@testset "garbage and work in flight are no leaks" begin
    Pool() do pool
        earlier = DeviceArray(pool, [1f0])
        leaks = find_leaks() do
            launch(Kernel(pool, SOURCE, "scale"), earlier, 2f0, Out([0f0]); global_size=1)
            push!(KEPT, Pool(identity))
            StagingArray{Float32}(Pool(), undef, 4)
        end
        @test leaks == []
    end
end

@testset "a leak is named with the line that made it" begin
    Pool() do pool
        line = @__LINE__
        leaks = find_leaks() do
            x = DeviceArray{Float32}(pool, undef, 10; label="weights")
            push!(KEPT, x, similar(x, Int32, 3))
            push!(KEPT, Kernel(pool, SOURCE, "scale"))
        end
        counts = Lib.blank(Lib.Leaks)
        @test Lib.leak_check(pool, 0, counts, C_NULL) == Lib.ERROR_LEAK
        @test (counts[].buffers, counts[].kernels) == (2, 1)
        @test sort(leaks) == [
            "buffer of 10 float (40 bytes): weights at $(@__FILE__):$(line + 2)",
            "buffer of 3 int (12 bytes): $(@__FILE__):$(line + 3)",
            "kernel scale: $(@__FILE__):$(line + 4)",
        ]
    end
    empty!(KEPT)
end

@testset "an exception ends the search" begin
    @test_throws "mine" find_leaks(() -> error("mine"))
    @test CLPool.LEAK_SEARCHES[] == 0
end
