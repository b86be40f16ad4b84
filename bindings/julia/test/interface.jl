# The array interface, against `Array` on the same expressions.

v, w = pattern(Float32, 6), -pattern(Float32, 6)
m, n, c = pattern(Float32, 4, 6), -pattern(Float32, 6, 4), pattern(Float32, 2, 3, 4)
z, whole, picks = complex.(m, 2m), pattern(Int32, 6), [5, 1, 2]
particles = [Particle(i, 2i, 3i) for i in 1:6]

@testset "constructors and conversions" begin
    @test_as_array (v, m) begin
        fill!(similar(typeof(v), 3), 1)
        fill!(typeof(m)(undef, (Int32(2), 3)), 1)
        fill!(similar(m', Int32, 2), 1)
        (typeof(v)(), typeof(v)(1:3), typeof(m)(n'), zero(m), copy(m'))
        convert(typeof(v), [1, 2])
        convert(typeof(v), v) === v
        convert(AbstractVector{Float64}, v)
    end
    @test DeviceVector(v) isa DeviceVector{Float32} && DeviceMatrix(m) isa DeviceMatrix{Float32}
    @test convert(DeviceArray, m) isa DeviceMatrix{Float32}
    @test Array(convert(DeviceArray{Bool}, trues(2))) == [true, true]
    @test convert(Array, DeviceArray(m)) == collect(DeviceArray(m)) == m
    @test convert(Vector{Int}, DeviceArray(v)) == 1:6
    @test Array(DeviceArray(m)') == collect(DeviceArray(m)') == m'
    @test_throws InexactError DeviceArray{Int32}([1.5])
end

@testset "copies and fills" begin
    @test_as_array (v, w, m, n, z, whole, particles) begin
        copyto!(m, n')
        copyto!(m', n)
        copyto!(m, reshape(1:24, 6, 4)')
        copyto!(view(z, 1:4, 1:4)', transpose(view(z, :, 3:6)))
        copyto!(view(m, 2:3, :), w)
        copyto!(view(m, 1:2, 1:3), view(n, 1:3, 1:2))
        copyto!(view(m, 1:2:3, :), 2, view(n, :, 4:-1:1), 5, 7)
        copyto!(view(v, 6:-1:1), v)
        copyto!(v, whole)
        copyto!(whole, 2, w, 3, 2)
        copyto!(m, CartesianIndices((1:2, 1:3)), n', CartesianIndices((3:4, 2:4)))
        copy!(v, view(w, 1:3))
        fill!(view(m, [3, 1], :), 7)
        fill!(view(z, 2:3, :)', 1 + 2im)
        fill!(view(particles, 5:-2:1), Particle(0, 0, 0))
    end
    @test copyto!(zeros(Int, 6, 4)', DeviceArray(m)) == m
    @test copyto!(PermutedDimsArray(zeros(Float32, 6, 4), (2, 1)), DeviceArray(m)) == m
    @test_throws InexactError copyto!(DeviceArray(whole), DeviceArray(v ./ 2))
    @test_throws "element types differ" copyto!(DeviceArray(v), DeviceArray(particles))
    Pool() do other
        reversed = view(DeviceArray(other, zeros(6)), 6:-1:1)
        @test Array(parent(copyto!(reversed, view(DeviceArray(m), 1, :)))) == m[1, 6:-1:1]
        @test Array(DeviceArray(other, DeviceArray(m)')) == m'
        @test DeviceArray(DeviceArray(other, v)).pool === other
    end
end

@testset "indexing" begin
    @test_as_array (v, w, m, c, picks, particles) begin
        (v[5:-2:1], v[[2, 2, 6]], v[picks], v[Int[]], v[[1 2; 3 4]])
        (v[[true, false, true, true, false, false]], m[m .> 9])
        (m[2, :], m[:, end], m[3:20], m[[4, 1], 2:2:6], m[[CartesianIndex(2, 3)]])
        c[CartesianIndices((1:2, 2:3)), 4:-3:1]
        (view(m, 2:3, :)[:, 1], view(m, 2:3, :)[2:9], m'[2:3, :], v'[:, 2:3])
        (particles[6:-1:1], reverse(v), reverse!(m; dims=2), permutedims(c, (3, 1, 2)))
        setindex!(v, w[1:3], picks)
        setindex!(v, [7, 8, 9], [2, 4, 2])
        setindex!(m, 1:6, 2, :)
        setindex!(view(m, 2:3, :), [0, 0], :, 2)
        v[v .> 3] .= 0
    end
    x, host = DeviceArray(v), zeros(Float32, 2, 6)
    host[2, :] = x
    @test host == [zeros(6)'; v']
    for index in ([1, 7], DeviceArray([0, 1]), 0:2:4, trues(5), DeviceArray(fill(true, 7)))
        @test_throws BoundsError x[index]
    end
end

@testset "single elements" begin
    @test_as_array (v, m, z) begin
        @allowscalar (v[2], v[end], m[2, 3], m[CartesianIndex(4, 1)], z'[2, 3], view(m, 2:3, :)[5], first(v))
        @allowscalar m[2, 3] = 0
        @allowscalar z'[2, 3] += im
    end
    x = DeviceArray(v)
    @allowscalar found = x[3]
    @test found === 3f0
    @test_throws BoundsError @allowscalar x[7]
    @test_throws "@allowscalar" x[1]
    @test_throws "Kernel" cumsum(x)
    @test thrown(() -> @allowscalar fetch(@async x[1])) isa TaskFailedException
end

@testset "resizing" begin
    @test_as_array (v, w, m) begin
        resize!(v, 2)
        fill!(view(resize!(v, 9), 7:9), 1)
        append!(resize!(v, 4), w, [1, 2], (i for i in 1:2))
        append!(v, v)
        push!(push!(empty!(v), 1), 2, 3)
    end
    Pool() do pool
        x = DeviceArray(pool, v)
        @test_throws "resized to -1" resize!(x, -1)
        @test_throws MethodError append!(x, ["text"])
        @test_throws CLPool.LimitError resize!(x, 2^50)
        @test Array(x) == v
        foreach(i -> push!(x, i), 7:1000)
        @test Array(x) == 1:1000 && stats(pool).hits + stats(pool).misses < 20
        free!(x)
        @test stats(pool).live_bytes == 0
        @test_throws CLPool.HandleError resize!(x, 1)
    end
end

@testset "concatenating, reshaping and reinterpreting" begin
    @test_as_array (v, w, m, n, z, whole) begin
        ([v; w], [v w], [v;; w], [v; whole], [v; [1f0]], [0f0; v; 1f0])
        ([m; v'], [m -m; -m m], [v 1:6; 1 2], cat(m, m; dims=3), cat(v, n; dims=(1, 2)))
        (reshape(m', 2, :), vec(view(m, 2:3, :)), dropdims(reshape(v, 1, 6); dims=1))
        (reinterpret(reshape, Float32, z), reinterpret(reshape, ComplexF32, reshape(v, 2, 3)))
        (reinterpret(Int32, view(m, 2:3, :)), reinterpret(Float32, view(z, 2:3, :)))
    end
    @test_throws "no whole numbers" reinterpret(ComplexF32, view(DeviceArray(m), 2:3, :))
    @test_throws "first dimension" reinterpret(reshape, ComplexF32, DeviceArray(m))
end

@testset "comparing" begin
    @test_as_array (v, w, m, whole) begin
        (v == v, v == w, v != w, v == whole, v == 1:6, [1f0] == v, m == reshape(m, 6, 4), v[1:0] == w[1:0])
        (fill!(v, NaN) == v, isequal(v, v), isequal(fill!(w, 0), -w))
        (v ≈ v .+ 1f-6, v ≈ w, isapprox(v, v .+ 1; atol=3))
        (fill!(v, Inf) ≈ v, v ≈ w, isapprox(fill!(w, NaN), w; nans=true))
    end
end

@testset "reading and writing" begin
    io, x = IOBuffer(), DeviceArray(m)
    @test write(io, x') == sizeof(m) && reinterpret(Float32, io.data[1:sizeof(m)]) == vec(m')
    @test Array(read!(seekstart(io), DeviceArray(n))) == m'
    @test_throws EOFError read!(IOBuffer("short"), x)
    @test Array(x) == m
end

@testset "small requests stay small" begin
    Pool() do pool
        host = pattern(Float32, 2^20)
        big = DeviceArray(pool, host)
        limited(array...) = sprint(show, array...; context=(:limit => true, :displaysize => (20, 60)))
        after_summary(array) = last(split(limited("text/plain", array), '\n'; limit=2))
        for shape in (identity, x -> reshape(x, 1024, :)', x -> reshape(x, 64, 64, :))
            wanted = after_summary(shape(host))
            bytes = rise(() -> @test(after_summary(shape(big)) == wanted), pool, :downloaded_bytes)
            @test 0 < bytes < sizeof(big) ÷ 20
        end
        @test rise(() -> @test(limited(big) == limited(host)), pool, :downloaded_bytes) < 1024
        @test rise(() -> @test(copyto!(zeros(4), 1, big, 3, 4) == 3:6), pool, :downloaded_bytes) == 16
        @test rise(() -> copyto!(big, 1, Float64.(host), 1, 4), pool, :uploaded_bytes) == 16
        @test rise(() -> copyto!(big, 1, big, 3, 4), pool, :peak_requested_bytes) < sizeof(big) ÷ 20
        @test rise(() -> big[5000:-1:1], pool, :operations) == 1
        @test rise(() -> fill!(view(big, 5000:-1:1), 0), pool, :operations) == 1
    end
end
