"""
    DeviceArray{T}(pool, undef, dims...; label)
    DeviceArray(pool, array; label)
    DeviceArray{T}(pool, array; label)

An N-dimensional array in the pool's device memory: with undefined contents, or a copy of `array`. It
returns to the pool when it is collected, or at [`free!`](@ref). `label` names it in leak reports.

`T` is any isbits type. Kernels see numbers as OpenCL's scalars, `NTuple{4,Float32}` as `float4`,
`ComplexF32` as `float2`, `Bool` as `uchar`, and a struct as any struct of the kernel's own.

It supports `size`, `similar`, `copy`, `copyto!`, `fill!`, `Array`, `view`, `reshape`, `reinterpret`
and indexing with ranges. A contiguous view is a `DeviceArray`; a strided one is a `SubArray`, which can
be copied and filled. Single elements cannot be indexed, since each would be a transfer.
"""
mutable struct DeviceArray{T,N} <: ResourceArray{T,N}
    handle::Handle
    const pool::Pool
    dims::Dims{N}
    memory::UInt # the same for all views of one piece of memory

    function DeviceArray{T,N}(pool::Pool, dims::Dims{N}, memory::UInt) where {T,N}
        return owning(new{T,N}(NO_HANDLE, pool, dims, memory))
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
    type, count, site = element_code(T), element_count(dims), label_here(label, pool)
    array = DeviceArray{T,N}(pool, dims, UInt(0))
    GC.@preserve site acquire(pool) do record
        Lib.buffer_acquire(pool, type, count, Lib.NO_WAIT, c_string(site), Into(array), record)
    end
    array.memory = reinterpret(UInt, array.handle)
    return array
end

# The other ways to call the constructor of a kind of array.
macro array_constructors(kind::Symbol)
    return esc(quote
        function $kind{T}(pool::Pool, ::UndefInitializer, dims::NTuple{N,Integer}; options...) where {T,N}
            return $kind{T,N}(pool, undef, Dims{N}(dims); options...)
        end
        function $kind{T}(pool::Pool, ::UndefInitializer, dims::Integer...; options...) where {T}
            return $kind{T}(pool, undef, dims; options...)
        end
        function $kind{T,N}(pool::Pool, ::UndefInitializer, dims::Vararg{Integer,N}; options...) where {T,N}
            return $kind{T}(pool, undef, dims; options...)
        end
        function $kind{T,N}(pool::Pool, array::AbstractArray{<:Any,N}; options...) where {T,N}
            source = array isa Transferable ? array : Array(array)
            return copyto!($kind{T}(pool, undef, size(source); options...), source)
        end
        function $kind{T}(pool::Pool, array::AbstractArray; options...) where {T}
            return $kind{T,ndims(array)}(pool, array; options...)
        end
        $kind(pool::Pool, array::AbstractArray; options...) = $kind{eltype(array)}(pool, array; options...)
    end)
end

@array_constructors DeviceArray

free!(array::ResourceArray)::Nothing = release(array)

Base.size(array::Union{ResourceArray,PinnedArray}) = array.dims
Base.sizeof(array::Union{ResourceArray,PinnedArray}) = length(array) * element_bytes(eltype(array))
Base.elsize(::Type{<:Union{ResourceArray{T},PinnedArray{T}}}) where {T} = element_bytes(T)
Base.strides(array::DeviceArray) = Base.size_to_strides(1, size(array)...)
Base.dataids(array::DeviceArray) = (array.memory,)
Base.IndexStyle(::Type{<:DeviceArray}) = IndexLinear()

const DeviceView{T,N} = SubArray{T,N,<:ResourceArray}
const OnDevice{T,N} = Union{ResourceArray{T,N},DeviceView{T,N}}

pool_of(array::ResourceArray)::Pool = array.pool
pool_of(array::DeviceView)::Pool = parent(array).pool

Base.similar(array::OnDevice, ::Type{T}, dims::Dims) where {T} = DeviceArray{T}(pool_of(array), undef, dims)
Base.copy(array::OnDevice) = copyto!(similar(array), array)

# ---- Views ----

function buffer_view(parent::DeviceArray, offset::Int, ::Type{T}, dims::Dims{N})::DeviceArray{T,N} where {T,N}
    type, count, site = element_code(T), element_count(dims), label_here("", parent.pool)
    array = DeviceArray{T,N}(parent.pool, dims, parent.memory)
    GC.@preserve site persist(parent.pool) do record
        Lib.buffer_view(parent, offset, type, count, c_string(site), Into(array), record)
    end
    return array
end

# Whole dimensions, then at most one range, then single indices. Only the types decide.
is_contiguous(::Tuple{Vararg{Integer}})::Bool = true
is_contiguous(indices::Tuple{Base.Slice,Vararg})::Bool = is_contiguous(Base.tail(indices))
is_contiguous(indices::Tuple{AbstractUnitRange,Vararg})::Bool = Base.tail(indices) isa Tuple{Vararg{Integer}}
is_contiguous(::Tuple)::Bool = false

# In elements, of the first one that the indices select.
function offset_of(array::AbstractArray, indices::Tuple)::Int
    any(isempty, indices) && return 0
    return LinearIndices(array)[map(first, indices)...] - 1
end

function Base.view(array::DeviceArray, given::Vararg{Any,M}) where {M}
    indices = to_indices(array, given)
    is_contiguous(indices) || return invoke(view, Tuple{AbstractArray,Vararg{Any,M}}, array, given...)
    checkbounds(array, indices...)
    dims = map(length, filter(index -> index isa AbstractUnitRange, indices))
    return buffer_view(array, offset_of(array, indices), eltype(array), dims)
end

function Base.reshape(array::DeviceArray, dims::Dims)
    element_count(dims) == length(array) ||
        throw(DimensionMismatch("new dimensions $dims must be consistent with array length $(length(array))"))
    return buffer_view(array, 0, eltype(array), dims)
end

function Base.reinterpret(::Type{T}, array::DeviceArray{S,N}) where {T,S,N}
    element_code(T)
    element_bytes(T) == element_bytes(S) && return buffer_view(array, 0, T, size(array))
    rows, rest = divrem(size(array, 1) * element_bytes(S), element_bytes(T))
    N > 0 && rest == 0 ||
        throw(ArgumentError("the first dimension of a $(summary(array)) is no whole number of $T"))
    return buffer_view(array, 0, T, Base.setindex(size(array), rows, 1))
end

# ---- Indexing ----

# Calls `f` on a view that does not outlive the call, so that it keeps no memory from the pool.
function with_view(f::F, array::ResourceArray, given::Tuple) where {F}
    all(index -> index isa Integer, to_indices(array, given)) && throw(ArgumentError(
        "single elements of a $(nameof(typeof(array))) cannot be indexed, nor can generic code " *
        "loop over them; copy it with `Array(x)`, or index it with ranges",
    ))
    part = view(array, given...)
    try
        return f(part)
    finally
        part isa DeviceArray && free!(part)
    end
end

Base.getindex(array::ResourceArray, indices::Vararg{Any,M}) where {M} = with_view(copy, array, indices)

function Base.setindex!(array::ResourceArray, source::Any, indices::Vararg{Any,M}) where {M}
    with_view(array, indices) do part
        Base.setindex_shape_check(source, size(part)...)
        copyto!(part, source isa Transferable ? source : Array(source))
    end
    return array
end
