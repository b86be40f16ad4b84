# Broadcasts and reductions, against `Array` on the same expressions. functions.jl has each function.

v, w, whole = pattern(Float32, 6), Float32[3, -1, 4, 1, -5, 9], Int32[3, -1, 4, 1, -5, 9]
m, row, c = pattern(Float32, 6, 4), Float32[1 2 3 4], pattern(Float32, 2, 3, 4)
z, half, nothing_at_all = complex.(v, w), Float16.(w ./ 7), zeros(Float32, 0, 3)

@testset "broadcasts" begin
    @test_as_array (v, w, whole, m, row, c, z, half, nothing_at_all) begin
        (v + w, v - w, 2f0 * v)
        @. sqrt(abs(w)) * π + v^2 / (1 // 3) - 0.5
        (m .* v .+ row, c .+ view(m, 1:1, 1:3) .* view(c, :, 1:1, 4:-1:1))
        @. ifelse(v > 2 && !isnan(w), round(Int8, v / 2), whole % Int8)
        exp.(z' .* im) ./ z
        half .* half .+ 1
        v .+ (1:6) .+ [1f0] .+ (1, 2, 3, 4, 5, 6) .* Ref(2f0)
        (nothing_at_all + nothing_at_all, view(v, 2) .+ view(w, 3), view(v, 2) + view(w, 3))
        (map(+, v, w), map!(+, w, v, w))
        (2f0 * (v' + w') * 3f0 - v', axpy!(2f0, v, w), axpby!(2f0, v, 3f0, w), lmul!(2f0, rmul!(v, 3f0)))
        v .+= 2f0 .* w
        m .= row
        z' .= 2f0 .* z'
        v[2:end] .+= view(v, 1:5)
        view(m, 1:4, :) .= view(m, 1:4, :)' .- view(m, 1:4, :)
    end
    x = DeviceArray(w)
    @test (similar(w) .= x .+ x) == 2w && (similar(w) .= x) == w
    @test Array(ifelse.(x .> 0, x, 0)) == max.(w, 0)
    @test_throws DimensionMismatch x .+ DeviceArray(v[1:5])
    @test_throws DimensionMismatch x .= DeviceArray(m)
    @test_throws DimensionMismatch map(+, x, DeviceArray(m))
end

@testset "a broadcast is one kernel, built once, and nothing moves" begin
    Pool() do pool
        x, y = DeviceArray(pool, v), DeviceArray(pool, w)
        @test rise(() -> x .+= 2f0 .* y, pool, :operations) == 1
        @test rise(() -> view(x, 2:4) .+= 3f0 .* view(y, 4:6), pool, :operations) == 1
        counts = stats(pool)
        @test counts.programs_compiled + counts.programs_loaded == 1
        @test (counts.uploaded_bytes, counts.downloaded_bytes, counts.hits + counts.misses) == (48, 0, 2)
        @test_throws "another pool" x .+ DeviceArray(w)
        free!(y)
        @test_throws CLPool.HandleError x .+ y
    end
end

@testset "what cannot run on the device is refused" begin
    x, own = DeviceArray(v), value -> 2value
    for attempt in (
        () -> own.(x), () -> map(t -> t + 1, x), () -> sum(own, x), () -> reduce(-, x), () -> string.(x),
        () -> x .= rand.(), () -> x .+ big(1), () -> sincos.(x), () -> own.(DeviceArray(nothing_at_all)),
        () -> DeviceArray([Particle(1, 2, 3)]) .+ 1, () -> DeviceArray(m) * DeviceArray(vec(row)),
    )
        @test rise(() -> @test_throws("`Kernel`", attempt()), x.pool, :downloaded_bytes) == 0
    end
    @test_throws TypeError any(x)
    @test_throws DivideError DeviceArray(whole) .÷ Int32(0)
    @test_throws InexactError DeviceArray(whole) .= x ./ 2
end

@testset "reductions" begin
    @test_as_array (v, w, whole, m, c, z, half, nothing_at_all) begin
        (sum(w), sum(m), sum(w; init=0.5), prod(w), minimum(w), maximum(w), extrema(w))
        (sum(whole), sum(z), sum(half), sum(abs2, w), mapreduce(*, +, v, w), maximum(view(m, 2:3, :)))
        (any(>(8), w), any(>(9), w), 4 in w, all(w .> -9), all(w .> 0), count(!iszero, w))
        (dot(v, w), v' * w, dot(z, z), dot(m, vec(m)), dot(v, Array(w)))
        (norm(w), norm(z), norm(w, 1), norm(w, Inf), norm(w, 3), norm(w, 0), norm(1f30w), norm(1f-30w))
        (sum(nothing_at_all), all(isnan, nothing_at_all), norm(nothing_at_all), sum(nothing_at_all; dims=1))
        (sum(m; dims=1), sum(m; dims=2), sum(m; dims=3), sum(c; dims=(1, 3)), maximum(m; dims=1, init=8f0))
        (sum!(v, m), maximum!(w, m))
        (maximum(setindex!(w, [NaN], 2:2)), norm(w))
    end
    @test thrown(() -> maximum(DeviceArray(nothing_at_all))) isa typeof(thrown(() -> maximum(nothing_at_all)))
    @test_throws "reducing over an empty" maximum(DeviceArray(nothing_at_all); dims=1)
    @test_throws DimensionMismatch dot(DeviceArray(v), DeviceArray(m))
    @test_throws DimensionMismatch sum!(DeviceArray(row), DeviceArray(c))
end

@testset "reductions in groups of $group, with many parts" for group in (1, 64)
    Pool() do pool
        pool.reduction_group = group
        for dims in ((1, 1), (100_003, 1), (3, 70_001), (40_000, 37), (33, 5))
            host = Float32.(mod.(pattern(Int, dims...), 7))
            x = DeviceArray(pool, host)
            @test sum(x) == sum(host)
            @test all(dims -> Array(sum(x; dims)) == sum(host; dims), 1:2)
        end
        @test sum(fill!(DeviceArray{Float32}(pool, undef, 2^25), 1)) == 2^25
    end
end
