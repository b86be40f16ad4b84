"""
    DeviceArray{T}([pool], undef, dims...; label)
    DeviceArray([pool], array; label)
    DeviceArray{T}([pool], array; label)

An N-dimensional array in a pool's device memory: with undefined contents, or a copy of `array`. The pool is
by default that of `array`, if it has one, and else [`CLPool.default_pool`](@ref). The memory returns there
when the array is collected, or at [`free!`](@ref). `label` names it in leak reports.

`T` is any isbits type. Kernels see numbers as OpenCL's scalars, `NTuple{4,Float32}` as `float4`,
`ComplexF32` as `float2`, `Bool` as `uchar`, and a struct as any struct of the kernel's own.

It can be copied, filled, viewed, indexed, reshaped, resized, concatenated and compared as an `Array` can.
Broadcasts and reductions of Base's arithmetic run on the device; other functions need a [`Kernel`](@ref).
Single elements need [`@allowscalar`](@ref). A view whose indices' types make it contiguous is a
`DeviceArray`, and any other is a `SubArray`.
"""
mutable struct DeviceArray{T,N} <: ResourceArray{T,N}
    handle::Handle
    const pool::Pool
    dims::Dims{N}
    memory::UInt # the same for all views of one piece of memory
    offset_bytes::Int # from the start of that memory
    storage::Union{DeviceArray{T,N},Nothing} # A vector that has been resized is a view of this.

    function DeviceArray{T,N}(pool::Pool, dims::Dims{N}, memory::UInt, offset_bytes::Int) where {T,N}
        return owning(new{T,N}(NO_HANDLE, pool, dims, memory, offset_bytes, nothing))
    end
end

"""
    DeviceVector{T}

A one-dimensional [`DeviceArray`](@ref).
"""
const DeviceVector{T} = DeviceArray{T,1}

"""
    DeviceMatrix{T}

A two-dimensional [`DeviceArray`](@ref).
"""
const DeviceMatrix{T} = DeviceArray{T,2}

function DeviceArray{T,N}(pool::Pool, ::UndefInitializer, dims::Dims{N}; label::AbstractString="") where {T,N}
    type, count = element_code(T), element_count(dims)
    array = DeviceArray{T,N}(pool, dims, UInt(0), 0)
    acquire_buffer!(array, pool, type, count, total_bytes(count, element_bytes(T)), label_here(label, pool))
    array.memory = reinterpret(UInt, array.handle)
    return array
end

# This and the next are compiled once for all kinds of array.
@noinline function acquire_buffer!(
    @nospecialize(array::DeviceArray), pool::Pool, type::Lib.ElementType, count::Int, bytes::Int, site::String
)::Nothing
    into = Ptr{Handle}(pointer_from_objref(array))
    GC.@preserve array site acquire(pool, bytes) do record
        Lib.buffer_acquire(pool, type, count, Lib.NO_WAIT, c_string(site), into, record)
    end
end

@noinline function acquire_view!(
    @nospecialize(array::DeviceArray), pool::Pool, parent::Handle, offset::Int, type::Lib.ElementType,
    count::Int,
)::Nothing
    into, site = Ptr{Handle}(pointer_from_objref(array)), label_here("", pool)
    GC.@preserve array site persist(pool) do record
        Lib.buffer_view(parent, offset, type, count, c_string(site), into, record)
    end
end

function buffer_view(parent::DeviceArray, offset::Int, ::Type{T}, dims::Dims{N})::DeviceArray{T,N} where {T,N}
    type, count = element_code(T), element_count(dims)
    offset_bytes = parent.offset_bytes + offset * element_bytes(eltype(parent))
    array = DeviceArray{T,N}(parent.pool, dims, parent.memory, offset_bytes)
    GC.@preserve parent acquire_view!(array, parent.pool, parent.handle, offset, type, count)
    return array
end

free!(array::ResourceArray)::Nothing = release(array)

function free!(array::DeviceArray)::Nothing
    array.storage === nothing || release(array.storage)
    return release(array)
end

# Calls `f` on an array that is freed afterwards.
@inline function with_temporary(f::F, array::DeviceArray) where {F}
    try
        return f(array)
    finally
        free!(array)
    end
end

Base.size(array::Union{ResourceArray,PinnedArray}) = array.dims
Base.sizeof(array::Union{ResourceArray,PinnedArray}) = length(array) * element_bytes(eltype(array))
Base.elsize(::Type{<:Union{ResourceArray{T},PinnedArray{T}}}) where {T} = element_bytes(T)
Base.strides(array::DeviceArray) = Base.size_to_strides(1, size(array)...)
Base.dataids(array::DeviceArray) = (array.memory,)
Base.IndexStyle(::Type{<:DeviceArray}) = IndexLinear()
