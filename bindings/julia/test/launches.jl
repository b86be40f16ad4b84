# A kernel that adds the first elements of its pointers, and its scalars, into its first pointer.
function summing_kernel(pool, pointers, scalars)
    parameters = [["global float *p$i" for i in 1:pointers]; ["float s$i" for i in 1:scalars]]
    terms = [["*p$i" for i in 2:pointers]; ["s$i" for i in 1:scalars]; "0"]
    return Kernel(pool, "kernel void sum($(join(parameters, ", "))) { *p1 = $(join(terms, " + ")); }", "sum")
end

# As a call that is written out; a splat of more than 32 would allocate before it reached `launch`.
@generated function launch_all(kernel, arguments)
    return :(launch(kernel, $((:(arguments[$i]) for i in 1:fieldcount(arguments))...); global_size=1))
end

# The fewest of several tries, since other tasks' allocations count too.
allocations(kernel, arguments) = minimum(_ -> @allocations(launch_all(kernel, arguments)), 1:20)

Pool() do pool
    scale, increment = Kernel(pool, SOURCE, "scale"), Kernel(pool, SOURCE, "increment")
    host = pattern(Float32, 8)

    @testset "kernels" begin
        @test repr(scale) == "Kernel scale(global const float* x, float factor, global float* y)"
        @test scale.max_group_size >= scale.preferred_group_multiple >= 1
        @test scale.required_group_size === nothing
        fixed = Kernel(pool, """
            kernel __attribute__((reqd_work_group_size(2, 1, 1))) void fixed(global int *x) {
                local volatile int room[100];
                *x = room[*x];
            }""", "fixed")
        @test fixed.required_group_size == (2, 1, 1) && fixed.local_bytes >= 400
        mktempdir() do folder
            path = joinpath(folder, "set.cl")
            write(path, "kernel void set(global float *x) { *x = VALUE; }")
            set = Kernel(pool, "set"; path, options="-DVALUE=5")
            @test fetch(launch(set, Out([0f0]); global_size=1)) == [5]
            @test_throws CLPool.FileError Kernel(pool, "set"; path=path * ".missing")
        end
        @test_throws "absent" Kernel(pool, SOURCE, "absent")

        padding = "_"^400
        broken = "kernel void broken() { $(join("missing$(padding)$i;\n" for i in 1:15)) }"
        error = redirect_stderr(() -> thrown(() -> Kernel(pool, broken, "broken")), devnull)
        @test error isa CLPool.BuildError
        @test occursin("$(padding)1'", error.message) && occursin("$(padding)15'", error.message)
    end

    @testset "host arrays" begin
        out = similar(host)
        @test fetch(@inferred launch(scale, host, 2f0, Out(out); global_size=8)) === out
        @test out == 2host
        @test fetch(launch(scale, Lent(host), 3f0, Out(out); global_size=8)) == 3host
        @test fetch(launch(increment, InOut(out); global_size=8)) == 3host .+ 1
        dropped = r"increment may write argument 1 \(x\).*dropped"
        @test_logs (:warn, dropped) for kernel in (increment, increment, Kernel(pool, SOURCE, "increment"))
            @test fetch(launch(kernel, out; global_size=8)) === nothing
        end
        @test_logs Kernel(pool, SOURCE, "increment")(In(out); global_size=8)
        @test_logs Kernel(pool, SOURCE, "scale")(host, 1, Out(similar(host)); global_size=8)
        @test out == 3host .+ 1

        both = launch(Kernel(pool, SOURCE, "split"), In(host), Out(out), Out(zeros(Int32, 8)); global_size=8)
        @test @inferred(fetch(both)) == (2host, 1:8)

        matrix = zeros(Float32, 4, 3)
        wait(launch(scale, view(host, 5:8), 1f0, Out(view(matrix, :, 2)); global_size=4))
        @test matrix == [zeros(4) 5:8 zeros(4)]
    end

    @testset "results follow the order of the calls" begin
        y, z, region = similar(host), similar(host), StagingArray(pool, host)
        last = with_gate(pool) do gate
            launch(scale, region, 2f0, Out(y); global_size=8, after=[gate.event])
            launch(increment, InOut(y); global_size=8)
            launch(scale, Lent(y), 2f0, Out(region); global_size=8)
            launch(scale, region, 2f0, Out(z); global_size=8)
        end
        @test fetch(last) == 4 .* (2host .+ 1)
    end

    @testset "device arrays and views" begin
        x = DeviceArray(pool, host)
        @test Array(fetch(launch(scale, In(x), 2f0, Out(similar(x)); global_size=8))) == 2host
        part = view(x, 2:3)
        launch(increment, part; global_size=2)
        @test Array(x) == [1, 3, 4, 4, 5, 6, 7, 8]
        launch(Kernel(pool, SOURCE, "increment_from"), ParentOf(part), OffsetOf(part); global_size=2)
        @test Array(x) == [1, 4, 5, 4, 5, 6, 7, 8]
    end

    @testset "any column is an argument" begin
        wanted = pattern(Float32, 7, 3)
        m = DeviceArray(pool, wanted)
        foreach(column -> increment(column; global_size=7), eachcol(m))
        scale(view(m, :, 2), 2, view(m, :, 3); global_size=7)
        part = view(view(m, 2:4, :), :, 2)
        @test fetch(scale(view(m, 1:3, 1:1), -1, Out(part); global_size=3)) === part
        wanted .+= 1
        wanted[:, 3], wanted[2:4, 2] = 2wanted[:, 2], -wanted[1:3, 1]
        @test Array(m) == wanted
        @test_throws "`copy` it" increment(view(m, 1, :); global_size=3)
    end

    @testset "numbers are converted" begin
        keep = Kernel(pool, """
            typedef uint word;
            kernel void keep(global float *kept, float a, uchar b, word c, float2 d, int3 e) {
                vstore8((float8)(a, b, c >> 28, d, convert_float3(e)), 0, kept);
            }""", "keep")
        kept(values...) = fetch(keep(Out(zeros(Float32, 8)), values...; global_size=1))
        @test kept(π, true, 2^28, 1 + 2im, (3, 4.0, 0x5)) == Float32[π, 1, 1, 1, 2, 3, 4, 5]
        @test kept(1 // 4, big(200), Int32(-1), (1.5, 2), (0, 0, 0))[1:5] == [0.25, 200, 15, 1.5, 2]
        for (b, c) in ((256, 0), (0, -1))
            @test_throws InexactError kept(π, b, c, 1 + 2im, (3, 4.0, 0x5))
        end
        @test_throws "type Int64, but the parameter has NTuple{2, Float32}" kept(0, 0, 0, 0, 0)
        x = DeviceArray(pool, host)
        @test allocations(scale, (x, 2, x)) == 1
    end

    @testset "`after` takes operations" begin
        x, y = DeviceArray(pool, [0f0]), DeviceArray(pool, [0f0])
        with_gate(pool) do gate
            first = increment(x; global_size=1, after=gate.event)
            second = increment(y; global_size=1, after=first)
            third = transfer!([0f0], DeviceArray(pool, [5f0]); after=[second, first])
            wait(increment(InOut([0f0]); global_size=1))
            @test !isready(second) && !isready(third)
            Pool() do other
                foreign = @async transfer!([0f0], DeviceArray(other, [6f0]); after=first)
                @test eventually(() -> sleepers(pool) == 1)
                open_gate(gate)
                @test fetch(fetch(foreign)) == [6]
            end
            @test fetch(third) == [5] && fetch(increment(InOut([0f0]); global_size=1, after=third)) == [1]
        end
    end

    @testset "values, local memory and null" begin
        values = (Int8(-1), Particle(2, 10, 1), (0f0, 0f0, 0f0, 8f0), ComplexF32(0, 16))
        nudged = launch(Kernel(pool, SOURCE, "nudge"), InOut([Particle(1, 2, 3)]), values...; global_size=1)
        @test fetch(nudged) == [Particle(23, 12, 4)]

        reverse_groups = Kernel(pool, SOURCE, "reverse_groups")
        arguments = InOut(Int32[1, 2, 3, 4]), LocalMemory{Int32}(2), nothing
        op = launch(reverse_groups, arguments...; global_size=4, local_size=2)
        @test fetch(op) == [2, 1, 4, 3]
    end

    @testset "work sizes" begin
        coordinates = Kernel(pool, SOURCE, "coordinates")
        op = launch(coordinates, Out(zeros(Int32, 2, 3)); global_size=(2, 3), global_offset=(1, 4))
        @test fetch(op) == [14 15 16; 24 25 26]
        @test fetch(launch(increment, InOut(Float32[]); global_size=0)) == []
        @test_throws UndefKeywordError launch(increment, host)
        @test_throws UndefKeywordError increment(host)
        rounded = increment(InOut(zeros(Float32, 6)); global_size=3, local_size=2, round_up=true)
        @test fetch(rounded) == [1, 1, 1, 1, 0, 0]
        @test_throws "in dimension 1" increment(host; global_size=3, local_size=2)
        @test_throws "must be from 0" launch(increment, host; global_size=-1)
        @test_throws "not 1 to 3" launch(increment, host; global_size=(1, 1, 1, 1))
        @test_throws "`local_size` has 2 dimensions" launch(increment, host; global_size=8, local_size=(1, 1))
    end

    @testset "refused arguments" begin
        error = thrown(() -> scale(host, 2f0, Out(zeros(8)); global_size=8))
        @test error isa CLPool.ElementTypeError && error.argument == 3
        @test error.message ==
            "kernel scale, argument 3 (y): the argument has the type Out{Vector{Float64}}, " *
            "but the parameter has Float32; convert it to Float32, or `reinterpret` it to keep its bytes"
        @test_throws "has the type LocalMemory{Int32}" increment(LocalMemory{Int32}(1); global_size=1)
        @test_throws "cannot take `Out` or `InOut`" scale(Out(host), 2f0, Out(similar(host)); global_size=8)
        x = DeviceArray(pool, host)
        @test_throws "`ParentOf` and `OffsetOf`" scale(view(x, 1:4), 2f0, view(x, 2:5); global_size=4)
        @test_throws "NTuple{2, Float32} has an alignment" reinterpret(ComplexF32, view(x, 2:5))
        @test_throws "takes 1 arguments, not 0" launch(increment; global_size=8)
        @test_throws "cannot be a kernel argument" launch(increment, "text"; global_size=8)
        @test_throws "contiguous" launch(increment, Out(view(host, 1:2:8)); global_size=4)
        @test_throws "contiguous" launch(increment, 1f0:4f0; global_size=4)
        freed = DeviceArray(pool, host)
        free!(freed)
        @test_throws CLPool.HandleError launch(increment, freed; global_size=8)
        @test eventually(() -> isempty(pool.tokens.entries))
    end

    signatures = ((1, 0), (32, 0), (40, 20))
    @testset "$pointers arrays and $scalars scalars allocate once" for (pointers, scalars) in signatures
        kernel = summing_kernel(pool, pointers, scalars)
        arguments = Tuple([[DeviceArray(pool, Float32[i]) for i in 1:pointers]; Float32.(1:scalars)])
        @test @inferred(launch_all(kernel, arguments)) isa Operation{Nothing}
        @test allocations(kernel, arguments) == 1
        @test Array(arguments[1]) == [sum(2:pointers) + sum(1:scalars)]
    end

    @testset "host arrays allocate no more when they are many" begin
        lent(count) = (Out([0f0]), (Lent([1f0]) for _ in 2:count)...)
        @test [allocations(summing_kernel(pool, count, 0), lent(count)) for count in (1, 32)] == [2, 2]
    end
end
