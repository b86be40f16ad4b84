# Arrays over host memory that the library owns.

"""
    StagingArray{T}([pool], undef, dims...; label)
    StagingArray([pool], array; label)

A dense array in pinned host memory, which moves to and from the device with no copy in between. It
keeps its memory until it is collected or [`free!`](@ref)d, even after the pool is closed.

[`launch`](@ref) and [`transfer!`](@ref) use it in place. Before touching it again, wait for their
[`Operation`](@ref), or call `wait(array)`, which waits for all work on it. `wait(array; readonly=true)`
waits only for work that writes it.
"""
mutable struct StagingArray{T,N} <: PinnedArray{T,N}
    handle::Handle
    const pool::Pool
    const dims::Dims{N}
    address::Ptr{T} # null once freed

    function StagingArray{T,N}(
        pool::Pool, ::UndefInitializer, dims::Dims{N}; label::AbstractString=""
    ) where {T,N}
        type, count, site = element_code(T), element_count(dims), label_here(label, pool)
        array = owning(new{T,N}(NO_HANDLE, pool, dims, C_NULL))
        address = Ref(C_NULL)
        GC.@preserve site acquire(pool, 0) do record
            Lib.staging_acquire(pool, type, count, Lib.NO_WAIT, c_string(site), Into(array), address, record)
        end
        array.address = address[]
        return array
    end
end

free!(array::StagingArray)::Nothing = release(array)

function Base.deepcopy_internal(array::StagingArray, copies::IdDict)
    return get!(() -> StagingArray(array.pool, array), copies, array)
end

function Base.wait(array::StagingArray; readonly::Bool=false)::Nothing
    access = readonly ? Lib.READ : Lib.WRITE
    return persist(record -> Lib.staging_wait(array, access, SPIN_NANOSECONDS, record), array.pool)
end

"""
    CLPool.MappedArray

The dense array that [`with_mapped`](@ref) passes to its function. It throws once that has returned.
"""
mutable struct MappedArray{T,N} <: PinnedArray{T,N}
    handle::Handle
    const dims::Dims{N}
    address::Ptr{T} # null unless mapped
end

function release(array::PinnedArray)::Nothing
    array.address = C_NULL
    return Lib.release(array)
end

@noinline function refuse_released(array::PinnedArray)
    cause = array isa StagingArray ? "the staging array has been freed" : "the mapping has ended"
    throw(HandleError(cause, Lib.ERROR_HANDLE, 0, nothing))
end

# Not a bounds check, which `@inbounds` and views would skip.
@inline function Base.unsafe_convert(::Type{Ptr{T}}, array::PinnedArray{T})::Ptr{T} where {T}
    array.address == C_NULL && !isempty(array) && refuse_released(array)
    return array.address
end

Base.IndexStyle(::Type{<:PinnedArray}) = IndexLinear()
Base.dataids(array::PinnedArray) = (UInt(array.address),)

@inline function Base.getindex(array::PinnedArray, index::Int)
    @boundscheck checkbounds(array, index)
    return GC.@preserve array unsafe_load(pointer(array), index)
end

@inline function Base.setindex!(array::PinnedArray{T}, value::Any, index::Int) where {T}
    @boundscheck checkbounds(array, index)
    GC.@preserve array unsafe_store!(pointer(array), convert(T, value), index)
    return array
end

# An `Array` over the same memory, valid during `f`, for Base's fast loops.
function as_array(f::F, array::PinnedArray) where {F}
    return GC.@preserve array f(unsafe_wrap(Array, pointer(array), size(array)))
end

Base.fill!(array::PinnedArray, value::Any) = (as_array(plain -> fill!(plain, value), array); array)
Base.copyto!(to::PinnedArray, from::Array) = (as_array(plain -> copyto!(plain, from), to); to)
Base.copyto!(to::Array, from::PinnedArray) = as_array(plain -> copyto!(to, plain), from)

# ---- Any host array ----

staging_of(array::StridedArray)::Handle = root_of(array) isa StagingArray ? root_of(array).handle : NO_HANDLE

# What has to stay rooted while the library uses the array. An operation keeps a staging region alive
# by itself. A vector's storage is rooted too, since `resize!` would drop it.
@inline function roots_of(array::StridedArray)::Tuple
    root = root_of(array)
    root isa StagingArray && return ()
    root isa MappedArray && throw(ArgumentError("a mapped array may be copied, but not lent"))
    return root isa Array && hasfield(typeof(root), :ref) ? (root, root.ref) : (root,)
end

# The same for an array that the library is to write. On the library's threads, a write to read-only
# memory would kill the process.
@inline function destination_roots(array::StridedArray)::Tuple
    roots, root = roots_of(array), root_of(array)
    root isa Union{Array,PinnedArray} || check_mutable(typeof(root))
    isempty(array) || GC.@preserve array begin
        touch_for_writing(Ptr{UInt8}(pointer(array)))
        touch_for_writing(Ptr{UInt8}(pointer(array)) + element_bytes(eltype(array)) * last_offset(array))
    end
    return roots
end

# In elements, from the first to the last in memory.
function last_offset(array::StridedArray)::Int
    return sum(map((count, step) -> (count - 1) * max(step, 0), size(array), strides(array)); init=0)
end

# Throws Base's `ReadOnlyMemoryError` if the page is read-only. It is atomic, since earlier work may be
# writing the byte.
@noinline function touch_for_writing(byte::Ptr{UInt8})::Nothing
    found, was_stored = unsafe_replace!(byte, 0x00, 0x00, :monotonic)
    was_stored || unsafe_replace!(byte, found, found, :monotonic)
    return nothing
end

# A dense array such as `codeunits(text)` has an address, but only Base's fallback for `setindex!`.
@noinline function check_mutable(type::Type{<:DenseArray})::Nothing
    fallback = which(setindex!, Tuple{AbstractArray,Any,Vararg{Any}})
    signatures = (Tuple{type,eltype(type),Vararg{Int,count}} for count in (1, ndims(type)))
    any(signature -> which(setindex!, signature) !== fallback, signatures) && return nothing
    throw(ArgumentError("a $type is read-only, so it cannot take a result"))
end
