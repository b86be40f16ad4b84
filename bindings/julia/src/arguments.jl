# The kinds of kernel argument, and what each means to the library.

"""
    In(array)

Marks an array as only read. For a [`DeviceArray`](@ref) that is your word for a kernel that omits
`const`, and lets other readers overlap with it. A host array is an input even without it, but then draws
a warning if the kernel may write it.
"""
struct In{A<:AbstractArray}
    array::A
end

"""
    Out(array)

Marks an array as an output of [`launch`](@ref), for `fetch` to return. A host array is not uploaded,
so the kernel must write every element. Leave it alone until the operation is done.
"""
struct Out{A<:AbstractArray}
    array::A
end

"""
    InOut(array)

As [`Out`](@ref), for an array that the kernel also reads: a host array is uploaded first.
"""
struct InOut{A<:AbstractArray}
    array::A
end

"""
    Lent(array)

Marks a host array as an input that [`launch`](@ref) reads in place, which saves a copy. Do not change
it until the operation is done.
"""
struct Lent{A<:StridedArray}
    array::A
end

"""
    LocalMemory{T}(count)

The argument for a `local` pointer: room for `count` elements in each work-group.
"""
struct LocalMemory{T}
    count::Int
end

"""
    ParentOf(view)

The argument for a pointer to the start of the memory behind a contiguous view. With [`OffsetOf`](@ref)
it spares the temporary copy of a view that does not start at the device's alignment.
"""
struct ParentOf{A<:DeviceArray}
    array::A
end

"""
    OffsetOf(view)

The argument for an integer parameter: how many elements after [`ParentOf`](@ref) the view starts.
"""
struct OffsetOf{A<:DeviceArray}
    array::A
end

const Marked = Union{In,Out,InOut,Lent}

unmarked(argument::Marked) = argument.array
unmarked(argument::AbstractArray) = argument
unmarked_type(type::Type)::Type = type <: Marked ? fieldtype(type, :array) : type

# 0 leaves it to the library.
access_of(::AbstractArray)::UInt32 = 0
access_of(::Union{In,Lent})::UInt32 = Lib.READ
access_of(::Out)::UInt32 = Lib.WRITE
access_of(::InOut)::UInt32 = Lib.READ_WRITE

# Structs and the like, which the library copies from an address as they are.
is_value(type::Type)::Bool =
    isbitstype(type) && !(type <: Union{Convertible,Nothing,LocalMemory,Marked,AbstractRange,Ptr})
is_number(type::Type)::Bool = type <: Convertible
is_plain_host(type::Type)::Bool = type <: StridedArray
is_on_host(type::Type)::Bool = unmarked_type(type) <: StridedArray
is_view(type::Type)::Bool = unmarked_type(type) <: SubArray{<:Any,<:Any,<:DeviceArray}
is_output(type::Type)::Bool = type <: Union{Out,InOut}
is_lent(type::Type)::Bool = type <: Union{Out,InOut,Lent} && is_on_host(type)

@inline value_record(::T, address::Ptr{Cvoid}) where {T} =
    Lib.Arg(; kind=Lib.ARG_VALUE, type=element_code(T), data=address)

@inline function argument_record(argument::Union{Marked,AbstractArray})::Lib.Arg
    return array_record(unmarked(argument), access_of(argument), argument isa Lent ? Lib.LENT : UInt32(0))
end

@inline argument_record(::Nothing) = Lib.Arg(; kind=Lib.ARG_NULL)
@inline argument_record(sampler::Sampler) = Lib.Arg(; kind=Lib.ARG_SAMPLER, sampler.handle)
@inline argument_record(view::ParentOf) = Lib.Arg(; kind=Lib.ARG_PARENT, view.array.handle)
@inline argument_record(view::OffsetOf) = Lib.Arg(; kind=Lib.ARG_OFFSET, view.array.handle)

@inline function argument_record(room::LocalMemory{T})::Lib.Arg where {T}
    return Lib.Arg(; kind=Lib.ARG_LOCAL, type=element_code(T), count=natural("local memory", room.count))
end

@noinline function argument_record(argument::Any)
    throw(ArgumentError("a $(typeof(argument)) cannot be a kernel argument: it is no array or plain data"))
end

@inline array_record(array::DeviceArray, access::UInt32, ::UInt32) =
    Lib.Arg(; kind=Lib.ARG_BUFFER, access, array.handle)

@inline array_record(image::Image, ::UInt32, ::UInt32) = Lib.Arg(; kind=Lib.ARG_IMAGE, image.handle)

@inline function array_record(array::StridedArray{T}, access::UInt32, flags::UInt32)::Lib.Arg where {T}
    is_packed(array) || refuse_scattered(array)
    return Lib.Arg(;
        kind=Lib.ARG_HOST, access, flags, type=element_code(T),
        handle=staging_of(array), data=host_address(array), count=length(array),
    )
end

array_record(array::AbstractArray, ::UInt32, ::UInt32) = refuse_scattered(array)

# A `SubArray` has no handle, so one whose elements are contiguous gets one for the launch.
function with_handle(part::SubArray)
    is_linear(part) || refuse_scattered(part)
    return buffer_view(parent(part), offset_of(parent(part), parentindices(part)), eltype(part), size(part))
end

for kind in (:In, :Out, :InOut)
    @eval with_handle(argument::$kind) = $kind(with_handle(argument.array))
end

@noinline function refuse_scattered(array::AbstractArray)
    remedy = array isa InPool ? "copy" : "collect"
    throw(ArgumentError("a $(summary(array)) is not contiguous memory; `$remedy` it for the kernel"))
end
