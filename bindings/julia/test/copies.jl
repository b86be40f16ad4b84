# Each copy is also made between host arrays, and the results are compared.
using Mmap: Mmap

const STRIDED = [
    (2:4, 2:5, 2:2),
    (2:4, 2:5, 2:4), # three dimensions
    (3:3, 1:6, 1:4), # single elements
    (1:5, 1:2:5, 1:4),
    (1:2:5, 2:4, 1:3:4), # more than one box
    (4:-1:2, 1:2, 1:2),
    (2:1, 1:2, 1:2),
]

steps(ranges) = map(range -> first(range):step(range):last(range), ranges)

for transfer in (:direct, :staged)
    Pool(; transfer) do pool
        @testset "$transfer copies of $ranges" for ranges in map(steps, STRIDED)
            host = pattern(Int32, 5, 6, 4)
            x = DeviceArray(pool, host)
            @test Array(view(x, ranges...)) == host[ranges...]

            block = -host[ranges...]
            copyto!(view(x, ranges...), block)
            host[ranges...] = block
            @test Array(x) == host

            wanted, back, y = zero(host), zero(host), fill!(similar(x), 0)
            wanted[ranges...] = block
            @test parent(copyto!(view(back, ranges...), view(x, ranges...))) == wanted
            @test Array(parent(copyto!(view(y, ranges...), view(x, ranges...)))) == wanted
            @test Array(copyto!(similar(x, size(block)), view(host, ranges...))) == block

            fill!(view(x, ranges...), 7)
            host[ranges...] .= 7
            @test Array(x) == host
        end
    end
end

Pool() do pool
    @testset "a block of a matrix is one operation" begin
        host = pattern(Float32, 64, 64)
        x = DeviceArray(pool, host)
        before = stats(pool)
        @test fetch(transfer!(zeros(Float32, 8, 30), view(x, 3:10, 11:40))) == host[3:10, 11:40]
        @test stats(pool).operations == before.operations + 1
        @test stats(pool).downloaded_bytes == before.downloaded_bytes + 8 * 30 * 4

        blocks = CartesianIndices((1:2, 1:3)), CartesianIndices((5:6, 7:9))
        wanted = copyto!(zeros(Float32, 4, 4), blocks[1], host, blocks[2])
        @test copyto!(zeros(Float32, 4, 4), blocks[1], x, blocks[2]) == wanted
    end

    @testset "ranges of elements" begin
        host = pattern(Float32, 8)
        x = DeviceArray(pool, host)
        @test Array(copyto!(x, 2, -host, 5, 3)) == copyto!(host, 2, -host, 5, 3)
        @test Array(copyto!(x, 3, x, 1, 6)) == copyto!(host, 3, host, 1, 6)
        @test Array(copyto!(x, [0, 0])) == copyto!(host, [0, 0])
        @test copyto!(ones(Float32, 3), 2, x, 7, 2) == [1; host[7:8]]
        @test_throws BoundsError copyto!(x, 7, host, 1, 3)
        @test_throws BoundsError copyto!(x, zeros(Float32, 9))
        @test_throws ArgumentError copyto!(x, 1, host, 1, -1)
    end

    @testset "refused transfers" begin
        x = DeviceArray{Float32}(pool, undef, 8)
        @test_throws DimensionMismatch transfer!(x, zeros(Float32, 7))
        @test_throws "element types differ" transfer!(x, zeros(Int32, 8))
        @test_throws "on the host" transfer!(zeros(Float32, 8), zeros(Float32, 8))
        @test_throws "more than one pitched copy" transfer!(view(x, 8:-1:1), zeros(Float32, 8))
        @test_throws CLPool.RangeError transfer!(view(x, 1:4), view(x, 3:6))
        @test eventually(() -> isempty(pool.tokens.entries))
    end

    @testset "read-only destinations are refused" begin
        text, bytes = join(["hello", " world"]), DeviceArray(pool, fill(UInt8('x'), 5))
        @test_throws "read-only" copyto!(codeunits(text), bytes)
        @test_throws "read-only" transfer!(view(codeunits(text), 1:5), bytes)
        @test text == "hello world" && Array(DeviceArray(pool, codeunits(text))) == codeunits(text)

        x, increment = DeviceArray(pool, ones(Float32, MIB)), Kernel(pool, SOURCE, "increment")
        mktemp() do path, io
            write(path, fill(2f0, MIB))
            mapped = open(file -> Mmap.mmap(file, Vector{Float32}, MIB), path)
            @test_throws ReadOnlyMemoryError copyto!(mapped, x)
            @test_throws ReadOnlyMemoryError transfer!(view(mapped, 1:2:8), view(x, 1:4))
            @test_throws ReadOnlyMemoryError increment(InOut(mapped); global_size=MIB)
            @test Array(fetch(transfer!(x, mapped))) == fill(2, MIB)
            @test copyto!(Mmap.mmap(io, Vector{Float32}, MIB), fill!(x, 3)) == fill(3, MIB)
        end
        @test eventually(() -> isempty(pool.tokens.entries))
    end

    @testset "a fill with 12-byte elements" begin
        x = fill!(DeviceArray{Particle}(pool, undef, 5), Particle(1, 2, 3))
        fill!(view(x, 2:3), Particle(4, 5, 6))
        @test [particle.id for particle in Array(x)] == [2, 5, 5, 2, 2]
    end

    @testset "a copied source may change at once" begin
        host = ones(Float32, 1000)
        x = similar(DeviceArray(pool, host))
        with_gate(pool) do gate
            transfer!(x, zeros(Float32, 1000); after=gate.event)
            copyto!(x, host)
            fill!(host, 2)
        end
        @test Array(x) == ones(1000)
    end

    @testset "between pools" begin
        Pool() do other
            x = DeviceArray(pool, Float32[1, 2, 3])
            y = DeviceArray(other, x)
            @test Array(y) == [1, 2, 3]
            @test_throws "another pool" launch(Kernel(pool, SOURCE, "increment"), y; global_size=3)
        end
    end
end
