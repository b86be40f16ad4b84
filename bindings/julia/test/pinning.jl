using CLPool: pin!, unpin!, is_pinned

const MOVES_ARRAYS = VERSION >= v"1.11"

registered(pool) = stats(pool).registered_bytes

@testset "a pinned array moves in place" begin
    Pool(; transfer=:staged) do pool
        host, x = pattern(Float32, MIB ÷ 4), DeviceArray{Float32}(pool, undef, MIB ÷ 4)
        @test !is_pinned(pool, host)
        @test pin!(pool, pin!(pool, host)) === host && registered(pool) == MIB
        @test is_pinned(pool, host) && !is_pinned(pool, copy(host))
        @test rise(() -> transfer!(x, host), pool, :pinned_bytes) == MIB
        @test Array(x) == host
        @test unpin!(pool, unpin!(pool, host)) === host && registered(pool) == 0
        @test !is_pinned(pool, host) && rise(() -> transfer!(x, host), pool, :pinned_bytes) == 0

        @test !is_pinned(pool, pin!(pool, Float32[]))
        @test_throws "is no element type" pin!(pool, ["text"])
        pin!(pool, host)
        close(pool)
        @test !is_pinned(pool, host) && unpin!(pool, host) === host
        @test_throws CLPool.ClosedError pin!(pool, host)
    end
end

@noinline note_freeing(host, is_freed) = (finalizer(_ -> is_freed[] = true, host.ref.mem); nothing)

@noinline function pin_and_drop(pool, gate, x, is_freed)
    host = pin!(pool, fill(3f0, length(x)))
    MOVES_ARRAYS && note_freeing(host, is_freed)
    transfer!(x, host; after=gate.event)
    MOVES_ARRAYS ? resize!(host, 16length(host)) : @test_throws "shared data" resize!(host, 16length(host))
    @test is_pinned(pool, host) == !MOVES_ARRAYS
    return nothing
end

@testset "pinned memory outlives `resize!` and collection until it is unpinned" begin
    Pool() do pool
        x, is_freed = DeviceArray{Float32}(pool, undef, MIB ÷ 4), Ref(false)
        with_gate(pool) do gate
            pin_and_drop(pool, gate, x, is_freed)
            foreach(_ -> GC.gc(), 1:2)
            @test !is_freed[] && registered(pool) == MIB
        end
        @test Array(x) == fill(3, length(x))
        MOVES_ARRAYS && @test collected(() -> is_freed[]) && registered(pool) == 0
    end
end

MOVES_ARRAYS && @testset "the pin alone holds the old memory of a resized array" begin
    Pool() do pool
        host, is_freed = pin!(pool, ones(Float32, MIB ÷ 4)), Ref(false)
        note_freeing(host, is_freed)
        resize!(host, MIB)
        foreach(_ -> GC.gc(), 1:2)
        @test !is_freed[]
        @test is_pinned(pool, pin!(pool, host)) && registered(pool) == 4MIB
        @test collected(() -> is_freed[])
    end
end

@noinline pin_garbage(pool, count) = foreach(_ -> pin!(pool, zeros(UInt8, MIB)), 1:count)

@testset "the budget for pins" begin
    Pool(; registered_budget=2MIB) do pool
        MOVES_ARRAYS && @test find_leaks(() -> pin_garbage(pool, 4)) == []
        held = pin!(pool, zeros(UInt8, 2MIB))
        @test_throws CLPool.OutOfPoolMemoryError pin!(pool, zeros(UInt8, MIB))
        @test is_pinned(pool, held)
    end
end
