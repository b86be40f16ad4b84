@enum Colour::Int32 red green
primitive type ThreeBytes 24 end

@testset "element types" begin
    code = CLPool.element_code
    @test code(Bool) == Lib.UCHAR && code(Colour) == Lib.INT && code(Float16) == Lib.HALF
    @test code(ComplexF64) == Lib.DOUBLE + 2 * 256
    @test code(NTuple{4,Float32}) == code(NTuple{4,VecElement{Float32}}) == Lib.FLOAT + 4 * 256
    @test code(NTuple{3,Float32}) == code(Particle) == Lib.RECORD + 12 * 256
    @test code(Tuple{Int32,Float32}) == code(NTuple{2,Char}) == Lib.RECORD + 8 * 256
    @test code(ThreeBytes) == Lib.RECORD + 4 * 256
    for type in (String, Nothing, Tuple{}, Union{Int,Float64}, Any, Tuple)
        @test_throws "is no element type" code(type)
    end
end

Pool() do pool
    @testset "round trips" begin
        particles = [Particle(1, 2, 3), Particle(4, 5, 6)]
        for host in (particles, fill(7f0), zeros(Float32, 0, 3), pattern(Int32, 2, 3, 4))
            x = DeviceArray(pool, host)
            @test x isa DeviceArray{eltype(host),ndims(host)}
            @test (size(x), sizeof(x), Array(x)) == (size(host), sizeof(host), host)
        end
        @test collect(DeviceArray{Float32}(pool, 1:3)) == [1, 2, 3]
        @test Array{Float64}(DeviceVector{Float32}(pool, [1, 2])) == [1.0, 2.0]
        @test Array(DeviceArray(pool, Float32[1 2; 3 4]')) == [1 3; 2 4]
    end

    @testset "sizes" begin
        x = DeviceMatrix{Float32}(pool, undef, 2, 3)
        @test similar(x) isa DeviceMatrix{Float32} && size(similar(x)) == (2, 3)
        @test similar(x, Int32, 5) isa DeviceVector{Int32}
        @test_throws "negative" DeviceArray{Float32}(pool, undef, 2, -1)
        @test_throws "overflows" DeviceArray{Float32}(pool, undef, 2^40, 2^40)
        @test_throws CLPool.RangeError DeviceArray{Float32}(pool, undef, typemax(Int))
        @test_throws CLPool.LimitError DeviceArray{Float32}(pool, undef, 2^50)
    end

    @testset "views share memory" begin
        host = pattern(Float32, 4, 6)
        x = DeviceArray(pool, host)
        for indices in ((:, 2:3), (2:3, 5), (7:9,), (:, :), (2, 3), (:, 7:6))
            part = view(x, indices...)
            @test part isa DeviceArray && Array(part) == view(host, indices...)
        end
        @test view(x, 2:3, :) isa SubArray
        @test_throws BoundsError view(x, :, 6:7)

        fill!(view(view(x, :, 2:4), :, 2), -1)
        host[:, 3] .= -1
        @test Array(reshape(x, 12, :)) == reshape(host, 12, :)
        @test Array(vec(x)) == vec(host)
        @test Array(reinterpret(Int32, x)) == reinterpret(Int32, host)
        @test Array(reinterpret(ComplexF32, x)) == reinterpret(ComplexF32, host)
        @test_throws DimensionMismatch reshape(x, 5, 5)
        @test_throws "no whole number" reinterpret(Particle, x)
    end

    @testset "indexing" begin
        x = DeviceArray(pool, pattern(Float32, 6))
        @test Array(x[2:3]) == [2, 3]
        x[1:2] = Float32[9, 8]
        x[5:6] .= 0
        @test Array(x) == Array(similar(x) .= x) == [9, 8, 3, 4, 0, 0]
        @test_throws DimensionMismatch x[1:2] = Float32[1]
        @test_throws "Array(x)" x[1]
        @test_throws "Array(x)" x[1] = 0
        @test_throws "Array(x)" collect(value for value in x)
    end

    @testset "copies are independent" begin
        x = DeviceArray(pool, Float32[1, 2])
        plain, (deep, same) = copy(x), deepcopy([x, x])
        free!(fill!(x, 0))
        @test Array(plain) == Array(deep) == [1, 2] && deep === same
    end

    @testset "use after free" begin
        x = DeviceArray(pool, pattern(Float32, 6))
        part = view(x, 2:3)
        free!(x)
        free!(x)
        successor = fill!(DeviceArray{Float32}(pool, undef, 6), 0)
        for use in (Array, x -> fill!(x, 1), x -> view(x, 1:2), x -> copyto!(successor, x))
            @test_throws CLPool.HandleError use(x)
        end
        @test Array(part) == [2, 3]
        @test occursin("released", repr(x)) && occursin("released", repr("text/plain", x))
    end

    @testset "show" begin
        x = DeviceArray(pool, Float32[1 2; 3 4])
        @test repr(x) == "Float32[1.0 2.0; 3.0 4.0]"
        @test repr("text/plain", x) == "2×2 DeviceMatrix{Float32}:\n 1.0  2.0\n 3.0  4.0"
    end

    @testset "staging arrays" begin
        region = StagingArray{Float32}(pool, undef, 2, 3)
        @test region isa StridedMatrix{Float32} && UInt(pointer(region)) % 128 == 0
        region .= pattern(Float32, 2, 3)
        @test sum(region) == 21 && Array(DeviceArray(pool, region)) == region
        @test_throws BoundsError region[7]
        column = view(region, :, 2)
        copyto!(column, DeviceArray(pool, Float32[0, 0]))
        @test Array(region) == [1 0 5; 2 0 6]
        twin = deepcopy(region)
        free!(region)
        @test twin isa StagingArray && twin == [1 0 5; 2 0 6]
        @test_throws CLPool.HandleError region[1]
        @test_throws CLPool.HandleError column[1] = 1
        @test_throws CLPool.HandleError DeviceArray(pool, region)
        @test occursin("freed", repr(region))
    end
end
