const SAMPLING = """
kernel void sample(read_only image2d_t image, sampler_t sampler, float2 at, global float *value) {
    *value = read_imagef(image, sampler, at).x;
}"""

Pool() do pool
    CLPool.device(pool).has_images ||
        return @test_throws CLPool.UnsupportedError Image(pool, ones(Float32, 2, 2))

    @testset "copies and fills" begin
        host = pattern(Float32, 5, 4)
        image = Image(pool, host)
        @test size(image) == (5, 4) && Array(image) == host
        @test Array(view(image, 2:3, 2:4)) == host[2:3, 2:4]
        fill!(view(image, 1:2, 1:1), 0)
        copyto!(view(image, 4:5, 3:4), view(DeviceArray(pool, -host), 1:2, 1:2))
        host[4:5, 3:4] = -host[1:2, 1:2]
        host[1:2, 1] .= 0
        @test Array(copy(image)) == Array(DeviceArray(pool, image)) == host

        @test @allowscalar(image[2, 3]) == host[2, 3]
        @test Array(copyto!(image, DeviceArray(pool, 2host')')) == 2host
        @test Array(copyto!(image, view(host, :, 4:-1:1))) == host[:, 4:-1:1]

        volume = map(first -> UInt8.(first .+ (0, 1, 2, 3)), 4 .* pattern(Int, 3, 2, 4))
        @test Array(Image(pool, volume; normalized=true)) == volume
    end

    @testset "sampling" begin
        kernel, image = Kernel(pool, SAMPLING, "sample"), Image(pool, pattern(Float32, 2, 2))
        sample(sampler, at) = only(fetch(launch(kernel, image, sampler, at, Out([0f0]); global_size=1)))
        @test sample(Sampler(pool), (1.5f0, 9f0)) == 4
        @test sample(Sampler(pool; filter=:linear), (1f0, 0.5f0)) ≈ 1.5
        @test sample(Sampler(pool; normalized_coordinates=true, addressing=:repeat), (1.25f0, 0.25f0)) == 1
        free!(image)
        @test_throws CLPool.HandleError sample(Sampler(pool), (0f0, 0f0))
    end

    @testset "refusals" begin
        image = Image{Float32}(pool, undef, 4, 4)
        @test_throws "2 or 3 dimensions" Image{Float32}(pool, undef, 4)
        @test_throws "positive" Image{Float32}(pool, undef, 4, 4, 0)
        @test_throws "a pixel is" Image{Particle}(pool, undef, 4, 4)
        @test_throws CLPoolError Image{Float64}(pool, undef, 4, 4)
        @test_throws "unit range" Array(view(image, 1:2:3, 1:2))
        @test_throws DimensionMismatch copyto!(image, ones(Float32, 3, 3))
        @test_throws "not :cubic" Sampler(pool; filter=:cubic)
        @test_throws CLPool.InvalidArgumentError Sampler(pool; addressing=:repeat)
    end
end
