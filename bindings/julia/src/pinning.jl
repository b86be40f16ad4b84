# Pinning an `Array` in place. The registration's token keeps the array's storage, so the pages stay
# allocated until they are unpinned, whatever happens to the array.

mutable struct Pin <: Resource
    handle::Handle
    const array::WeakRef
    const address::UInt
    const bytes::Int
    is_pinned::Bool
end

@static if VERSION >= v"1.11"
    storage_of(array::Array) = array.ref.mem
else
    # Storage that a reshaped array shares cannot be moved by `resize!`.
    storage_of(array::Array) = reshape(array, size(array)..., 1)
end

covers(pin::Pin, array::Array)::Bool = pin.address == UInt(pointer(array)) && sizeof(array) <= pin.bytes

# Removes the array's pin from the pool's list and returns it. Pins of collected arrays go too.
function take_pin!(pool::Pool, array::Array)::Union{Pin,Nothing}
    @assert islocked(pool.pinning)
    filter!(pin -> (pin::Pin).array.value !== nothing, pool.pins)
    index = findfirst(pin -> (pin::Pin).array.value === array, pool.pins)
    return index === nothing ? nothing : popat!(pool.pins, index)
end

function register(pool::Pool, array::Array, label::AbstractString)::Pin
    pin = owning(Pin(NO_HANDLE, WeakRef(array), UInt(pointer(array)), sizeof(array), false))
    storage, site, is_pinned = storage_of(array), label_here(label, pool), Ref{UInt32}(0)
    GC.@preserve array site persist(pool) do record
        with_token(pool, (storage,)) do token
            options = Lib.Submit(; flags=Lib.NO_WAIT, token, label=c_string(site))
            Lib.host_register(pool, host_address(array), pin.bytes, options, Into(pin), is_pinned, record)
        end
    end
    pin.is_pinned = is_pinned[] != 0
    finalizer(_ -> release_in_finalizer(pin), array)
    return pin
end

"""
    CLPool.pin!([pool], array; label) -> array

Pin an `Array`'s memory in place, so that it and its views move to and from the pool's device with no copy
in between whenever they are used in place: as `Lent`, `Out` or `InOut`, or by [`transfer!`](@ref). Pinning
takes time in proportion to the size, so it pays for arrays that are used again.

It lasts until [`CLPool.unpin!`](@ref), the array's collection or the pool's close. If `resize!` moves the
array, its old memory is held until then, and the new is not pinned until you call `pin!` again. On Julia
1.10 a pinned array is not collected, and can never be resized. Unpin memory of your own, as from
`unsafe_wrap`, before you free it.

Memory that the driver cannot pin takes the usual routes; [`CLPool.is_pinned`](@ref) tells.
"""
function pin!(pool::Pool, array::Array; label::AbstractString="")
    element_code(eltype(array))
    @lock pool.pinning begin
        pin = take_pin!(pool, array)
        if pin !== nothing && !covers(pin, array)
            end_pin(pool, pin)
            pin = nothing
        end
        push!(pool.pins, @something pin register(pool, array, label))
    end
    return array
end

function end_pin(pool::Pool, pin::Pin)::Nothing
    release(pin)
    # A closed or failed pool has let go of the memory too.
    with_error_record(record -> finish(pool, record))
    return nothing
end

"""
    CLPool.unpin!([pool], array) -> array

End a [`CLPool.pin!`](@ref), if there is one. It waits for the pool's work so far, and until the memory is
unpinned.
"""
function unpin!(pool::Pool, array::Array)
    pin = @lock pool.pinning take_pin!(pool, array)
    pin === nothing || end_pin(pool, pin)
    return array
end

"""
    CLPool.is_pinned([pool], array) -> Bool

Whether [`CLPool.pin!`](@ref) has pinned all of the memory that the array now has.
"""
function is_pinned(pool::Pool, array::Array)::Bool
    is_for_array(pin::Pin) = pin.array.value === array && pin.is_pinned && covers(pin, array)
    return isopen(pool) && @lock pool.pinning any(is_for_array, pool.pins)
end

pin!(array::Array; label::AbstractString="") = pin!(default_pool(), array; label)
unpin!(array::Array) = unpin!(default_pool(), array)
is_pinned(array::Array)::Bool = is_pinned(default_pool(), array)
