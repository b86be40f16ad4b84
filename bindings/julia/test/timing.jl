@testset "device times" begin
    Pool(; timing=true) do pool
        churn, x = Kernel(pool, SOURCE, "churn"), DeviceArray(pool, [0f0])
        op = churn(InOut([0f0]), 10^6; global_size=1)
        wait(op)
        @test CLPool.times(op).kernel > 0 && CLPool.times(op).copy == 0

        # The span covers each of two kernels that run in turn, and lies within the host's own.
        ops = Operation[]
        host = @elapsed outer = CLPool.@elapsed begin
            inner = CLPool.@elapsed push!(ops, churn(x, 10^6; global_size=1))
            push!(ops, churn(x, 10^6; global_size=1))
        end
        kernels = [CLPool.times(op).kernel for op in ops]
        @test inner ≈ kernels[1] && sum(kernels) <= outer <= host
        @test CLPool.@elapsed(fill!(DeviceArray{Float32}(pool, undef, MIB), 1)) > 0
        @test CLPool.@elapsed(Array(x)) > 0
        @test CLPool.@elapsed(wait(@async fill!(x, 1))) == 0
        @test_throws "mine" CLPool.@elapsed error("mine")
        @test CLPool.STOPWATCHES[] == 0
    end
    Pool() do pool
        x = DeviceArray(pool, [0f0])
        @test_throws "timing=true" CLPool.@elapsed fill!(x, 1)
        @test_throws CLPool.UnsupportedError CLPool.times(transfer!([0f0], x))
    end
end
