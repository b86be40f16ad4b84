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
        @test scale.max_group_size >= 1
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
        @test fetch(launch(increment, out; global_size=8)) === nothing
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
        @test_throws "must be from 0" launch(increment, host; global_size=-1)
        @test_throws "not 1 to 3" launch(increment, host; global_size=(1, 1, 1, 1))
        @test_throws "`local_size` has 2 dimensions" launch(increment, host; global_size=8, local_size=(1, 1))
    end

    @testset "refused arguments" begin
        error = thrown(() -> launch(scale, host, 2.0, Out(similar(host)); global_size=8))
        @test error isa CLPool.ElementTypeError && error.argument == 2
        @test occursin("factor", error.message) && occursin("double", error.message)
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
