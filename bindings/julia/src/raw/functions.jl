# The functions that the package calls, and some that only the raw layer offers. A collection on another
# thread never waits for one of them.

const Address = Ptr{Cvoid}
const Out = Ptr{Handle}

fallible(@nospecialize(parameters::Type...)) = (Status, (parameters..., Ptr{Error}))
submitting(@nospecialize(parameters::Type...)) = fallible(parameters..., Ref{Submit}, Out)

# name => (result, parameters)
const FUNCTIONS = Pair{Symbol,Tuple{Type,Tuple}}[
    :release => (Cvoid, (Handle,)),
    :type_size => (UInt64, (ElementType,)),
    :device_list => fallible(Ptr{DeviceInfo}, UInt32, UInt32, Ref{UInt32}),
    :pool_open => fallible(Ref{Config}, Out),
    :pool_close => fallible(Handle),
    :pool_finish => fallible(Handle, UInt64),
    :pool_trim => fallible(Handle, UInt64),
    :pool_reserve => fallible(Handle, UInt64, UInt64),
    :pool_describe => fallible(Handle, Ptr{PoolInfo}, Ptr{DeviceInfo}),
    :buffer_acquire => fallible(Handle, ElementType, UInt64, UInt32, Ptr{UInt8}, Out),
    :buffer_from_host => fallible(Handle, ElementType, Address, UInt64, Ptr{UInt8}, Out),
    :buffer_view => fallible(Handle, UInt64, ElementType, UInt64, Ptr{UInt8}, Out),
    :buffer_adopt => fallible(Handle, Address, ElementType, Address, Ptr{UInt8}, Out),
    :buffer_describe => fallible(Handle, Ptr{BufferInfo}),
    :buffer_hint => fallible(Handle, UInt32),
    :image_acquire => fallible(Handle, Ref{ImageFormat}, UInt32, Ptr{UInt8}, Out),
    :sampler_acquire => fallible(Handle, Ref{SamplerMode}, Ptr{UInt8}, Out),
    :staging_acquire => fallible(Handle, ElementType, UInt64, UInt32, Ptr{UInt8}, Out, Ref{Address}),
    :staging_wait => fallible(Handle, UInt32, UInt64),
    :host_register => fallible(Handle, Address, UInt64, Ref{Submit}, Out, Ref{UInt32}),
    :download_wait => fallible(Address, Handle, UInt64, UInt64),
    :copy_rect => submitting(Ref{Rect}, Ref{Rect}, Ref{Triple}),
    :fill_rect => submitting(Ref{Rect}, Ref{Triple}, Address, UInt64),
    :kernel_build => fallible(Handle, Ref{Source}, Ptr{UInt8}, Ptr{UInt8}, Out),
    :kernel_adopt => fallible(Handle, Address, Ptr{UInt8}, Out),
    :kernel_describe => fallible(Handle, Ptr{KernelInfo}, Ptr{ParameterInfo}, UInt32, UInt32),
    :launch => submitting(Handle, Ref{Range}, Ptr{Arg}, UInt32, UInt32),
    :op_wait => fallible(Handle, UInt64),
    :op_times => fallible(Handle, UInt64, Ptr{Times}),
    :op_notify => fallible(Handle, Address, Address),
    :op_event => fallible(Handle, UInt64, Ref{Address}),
    :pool_notify => fallible(Handle, UInt32, Address, Address),
    :pool_drain => fallible(Handle, Ptr{Record}, UInt32, UInt32, Ref{UInt32}),
    :mapping_begin => submitting(Handle, UInt32, Out),
    :mapping_wait => fallible(Handle, UInt64, Ref{Address}),
    :loan_begin =>
        fallible(Handle, Ptr{LoanItem}, UInt32, UInt32, Ref{Address}, UInt32, Ptr{UInt8}, Out),
    :loan_end => submitting(Handle),
    :mem_acquire => fallible(Handle, UInt64, Address, UInt32, Ptr{UInt8}, Ref{Address}),
    :mem_release => fallible(Handle, Address, Address),
    :pool_stats => fallible(Handle, Ptr{Stats}),
    :pool_validate => fallible(Handle),
    :leak_checkpoint => (UInt64, ()),
    :leak_check => fallible(Handle, UInt64, Ptr{Leaks}),
    :leak_report => fallible(Handle, UInt64, Ptr{UInt8}, UInt64, Ref{UInt64}),
]

const ADDRESSES = fill(C_NULL, length(FUNCTIONS))

function gc_safe_call(@nospecialize(result::Type), parameters::Vector{Any}, values::Vector{Symbol})::Expr
    typed = [:($value::$type) for (value, type) in zip(values, parameters)]
    call = :($(Expr(:$, :address))($(typed...))::$result)
    VERSION >= v"1.12" && return :(@ccall gc_safe = true $call)
    return quote
        state = @ccall jl_gc_safe_enter()::Int8
        outcome = @ccall $call
        @ccall jl_gc_safe_leave(state::Int8)::Cvoid
        outcome
    end
end

# Arguments are converted first, since no Julia object may be touched while the collector is free to run.
for (index, (name, (result, declared))) in enumerate(FUNCTIONS)
    parameters = Any[declared...]
    given, held, raw = ([Symbol(role, i) for i in eachindex(parameters)] for role in (:given, :held, :raw))
    raw_types = Any[type <: Ref ? Ptr{eltype(type)} : type for type in parameters]
    @eval @inline function $name($(given...))::$result
        address = address_of($index)
        $((:($h = Base.cconvert($type, $g)) for (h, type, g) in zip(held, parameters, given))...)
        GC.@preserve $(held...) begin
            $((:($r = Base.unsafe_convert($type, $h)) for (r, type, h) in zip(raw, parameters, held))...)
            $(gc_safe_call(result, raw_types, raw))
        end
    end
end

# For what `op_event` gives. The function comes from the OpenCL loader that the library is linked with.
release_event(event::Address)::Cint = ccall(Libdl.dlsym(load(), :clReleaseEvent), Cint, (Address,), event)
