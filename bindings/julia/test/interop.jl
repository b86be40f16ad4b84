const Address = Ptr{Cvoid}

function foreign_buffer(pool, host)
    copy_host_pointer = 1 << 5
    context = CLPool.cl_context(pool)
    return @ccall OPENCL.clCreateBuffer(
        context::Address, copy_host_pointer::UInt64, sizeof(host)::Csize_t, host::Address, C_NULL::Address
    )::Address
end

function foreign_copy(loan, bytes)
    event = Ref(C_NULL)
    code = @ccall OPENCL.clEnqueueCopyBuffer(
        loan.queue::Address, loan.memory[1]::Address, loan.memory[2]::Address, loan.offset_bytes[1]::Csize_t,
        loan.offset_bytes[2]::Csize_t, bytes::Csize_t, 0::Cuint, C_NULL::Address, event::Ref{Address},
    )::Cint
    @test code == 0
    return event[]
end

Pool() do pool
    increment = Kernel(pool, SOURCE, "increment")

    @testset "a foreign cl_mem" begin
        memory = foreign_buffer(pool, Float32[1, 2, 3])
        x = CLPool.adopt(pool, Float32, memory)
        @ccall OPENCL.clReleaseMemObject(memory::Address)::Cint
        launch(increment, x; global_size=3)
        @test Array(x) == [2, 3, 4]
        @test_throws CLPoolError CLPool.adopt(pool, Float32, C_NULL)
    end

    @testset "a cl_kernel of the caller's own" begin
        context = CLPool.cl_context(pool)
        program = @ccall OPENCL.clCreateProgramWithSource(
            context::Address, 1::Cuint, [SOURCE]::Ptr{Cstring}, C_NULL::Address, C_NULL::Address
        )::Address
        @test 0 == @ccall OPENCL.clBuildProgram(
            program::Address, 0::Cuint, C_NULL::Address, "-cl-kernel-arg-info"::Cstring, C_NULL::Address,
            C_NULL::Address,
        )::Cint
        own = @ccall OPENCL.clCreateKernel(program::Address, "scale"::Cstring, C_NULL::Address)::Address
        scale = Kernel(pool, own)
        @ccall OPENCL.clReleaseKernel(own::Address)::Cint
        @ccall OPENCL.clReleaseProgram(program::Address)::Cint
        @test scale.name == "scale" && fetch(scale([3f0], 2, Out([0f0]); global_size=1)) == [6]
        @test_throws CLPoolError Kernel(pool, C_NULL)
    end

    @testset "a loan takes its place in the order" begin
        x, y = DeviceArray(pool, pattern(Float32, 4)), DeviceArray(pool, zeros(Float32, 4))
        with_gate(pool) do gate
            launch(increment, x; global_size=4, after=gate.event)
            events = with_loan(In(view(x, 3:4)), y) do loan
                @test loan.offset_bytes == [8, 0]
                @test_throws CLPool.BusyError fill!(y, 1)
                push!(loan.events, foreign_copy(loan, 8))
            end
            foreach(release_event, events)
            launch(increment, y; global_size=4)
        end
        @test Array(y) == [5, 6, 1, 1]
        @test_throws "mine" with_loan(_ -> error("mine"), y)
        @test Array(fill!(y, 0)) == zeros(4)
    end

    @testset "an operation's event, in a second pool on the same context" begin
        Pool(; context=CLPool.cl_context(pool)) do second
            later = with_gate(pool) do gate
                op = launch(increment, DeviceArray(pool, [0f0]); global_size=1, after=gate.event)
                event = CLPool.cl_event(op)
                later = transfer!([0f0], DeviceArray(second, [7f0]); after=event)
                release_event(event)
                direct = transfer!([0f0], DeviceArray(second, [8f0]); after=op)
                sleep(0.05)
                @test !isready(later) && !isready(direct)
                later
            end
            @test fetch(later) == [7]
            @test CLPool.cl_event(later) == C_NULL
        end
    end

    @testset "mapping" begin
        x = DeviceArray(pool, pattern(Float32, 2, 2))
        launch(increment, x; global_size=4)
        @test with_mapped(sum, In(x)) == 14
        escaped = with_mapped(x) do mapped
            @test_throws CLPool.BusyError Array(x)
            @test_throws "not lent" launch(increment, InOut(mapped); global_size=4)
            copyto!(mapped, DeviceArray(pool, [8f0]))
            mapped[2, 2] = 0
            mapped
        end
        @test Array(x) == [8 4; 3 0]
        @test_throws "the mapping has ended" escaped[1]
        @test_throws "mine" with_mapped(_ -> error("mine"), x)
        @test with_mapped(size, view(x, :, 1:0)) == (2, 0)
    end
end
