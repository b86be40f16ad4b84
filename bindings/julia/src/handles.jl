# Objects that own one of the library's handles. Each is mutable, with `handle` as its first field.
# A released handle stays in its object: the library knows that it is stale, so use after `free!`
# is an error on every thread with no lock here.

abstract type Resource end
abstract type ResourceArray{T,N} <: AbstractArray{T,N} end
abstract type PinnedArray{T,N} <: DenseArray{T,N} end

const Owner = Union{Resource,ResourceArray,PinnedArray}

Base.cconvert(::Type{Handle}, owner::Owner) = owner
Base.unsafe_convert(::Type{Handle}, owner::Owner) = owner.handle

# The library writes a new handle straight into its owner, so that no interrupt can lose it.
struct Into{O<:Owner}
    owner::O
end

Base.unsafe_convert(::Type{Ptr{Handle}}, into::Into) = Ptr{Handle}(pointer_from_objref(into.owner))

# From the exit hook on, finalizers leave everything to the system: other threads may still be running.
const EXITING = Threads.Atomic{Bool}(false)

release(owner::Owner)::Nothing = Lib.release(owner)

function release_in_finalizer(owner::Owner)::Nothing
    EXITING[] || owner.handle === NO_HANDLE || release(owner)
    return nothing
end

owning(owner::O) where {O<:Owner} = finalizer(release_in_finalizer, owner)::O

"""
    free!(x)

Give a [`DeviceArray`](@ref), [`StagingArray`](@ref), [`Image`](@ref), [`Sampler`](@ref) or
[`Kernel`](@ref) back to its pool now, rather than when it is collected.

It never waits, may be repeated, and does not disturb work in flight. Later use of `x` throws a
`CLPool.HandleError`. Views of a `DeviceArray` stay valid, and keep its memory until they are freed too.
"""
function free! end

# A field-by-field copy would share the handle without owning it.
Base.deepcopy_internal(owner::Owner, ::IdDict) = owner
Base.deepcopy_internal(array::ResourceArray, copies::IdDict) = get!(() -> copy(array), copies, array)

# A string for the library, where empty is null. The caller preserves it.
@inline function c_string(text::String)::Ptr{UInt8}
    return isempty(text) ? C_NULL : pointer(Base.unsafe_convert(Cstring, text))
end
