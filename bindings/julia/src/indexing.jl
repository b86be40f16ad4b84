# Indexing is a copy from or to a view.

"""
    @allowscalar expression

Evaluate `expression` with leave for this task to read and write single elements of device arrays. Each one
is a transfer of its own, and each read waits for the device, so loops over them are otherwise refused.
"""
macro allowscalar(expression::Any)
    return quote
        local was_allowed = allows_scalars()
        task_local_storage(:clpool_scalars, true)
        $(Expr(:tryfinally, esc(expression), :(task_local_storage(:clpool_scalars, was_allowed))))
    end
end

allows_scalars()::Bool = get(task_local_storage(), :clpool_scalars, false)

@noinline function refuse_scalars(kind::Symbol)
    throw(ArgumentError(
        "a single element of a $kind was indexed, perhaps by generic code that loops over them, and each " *
        "would be a transfer. Copy it with `Array(x)`, write a `Kernel`, or allow it with `@allowscalar`",
    ))
end

# Returns an array and a position in it, for `copyto!`.
function single_element(array::ResourceArray, indices::Tuple{Vararg{Integer}})
    allows_scalars() || refuse_scalars(nameof(typeof(array)))
    position = LinearIndices(array)[indices...]
    array isa DeviceArray && return array, position
    return view(array, map(index -> index:index, Tuple(CartesianIndices(array)[position]))...), 1
end

# Calls `f` on a view that does not outlive the call, so that it keeps no memory from the pool.
function with_view(f::F, array::InPool, indices::Tuple) where {F}
    part = view(array, indices...)
    try
        return f(part)
    finally
        array isa DeviceArray && parent(part) !== array && free!(parent(part))
    end
end

function Base.getindex(array::ResourceArray{T}, given::Vararg{Any,M}) where {T,M}
    indices = to_indices(array, given)
    indices isa Tuple{Vararg{Integer}} || return with_view(copy, array, indices)
    checkbounds(array, indices...)
    return only(copyto!(Vector{T}(undef, 1), 1, single_element(array, indices)..., 1))
end

function Base.setindex!(array::ResourceArray{T}, source::Any, given::Vararg{Any,M}) where {T,M}
    indices = to_indices(array, given)
    indices isa Tuple{Vararg{Integer}} || return assign_indexed!(array, source, indices)
    checkbounds(array, indices...)
    copyto!(single_element(array, indices)..., T[source], 1, 1)
    return array
end

function assign_indexed!(array::InPool, source::Any, indices::Tuple)
    with_view(array, indices) do part
        Base.setindex_shape_check(source, size(part)...)
        any(has_repeats, indices) || return copyto!(part, source)
        Base.inferencebarrier(assign_last_of_repeats!)(array, source, indices)
    end
    return array
end

has_repeats(index::Any)::Bool = index isa Union{Array,SubArray{<:Any,<:Any,<:Array}} && !allunique(index)

# In an `Array` the last write to an element wins, and on the device any might.
function assign_last_of_repeats!(array::InPool, source::AbstractArray, indices::Tuple)::Nothing
    lists = map(index -> index isa Integer ? [index] : vec(collect(index)), indices)
    kept = map(list -> sort!(collect(values(Dict(zip(list, eachindex(list)))))), lists)
    array[map(getindex, lists, kept)...] = reshape(source, map(length, lists))[kept...]
    return nothing
end

# Base sends the single elements of a wrapper to its parent, and all other indices here.
function Base._unsafe_getindex(
    ::IndexStyle, array::Wrapper, indices::Vararg{Union{Real,AbstractArray},N}
) where {N}
    return with_view(copy, array, indices)
end

function Base._unsafe_setindex!(
    ::IndexStyle, array::Wrapper, source::Any, indices::Vararg{Union{Real,AbstractArray},N}
) where {N}
    return assign_indexed!(array, source, indices)
end

function Base._unsafe_setindex!(
    ::IndexStyle, array::Array, source::InPool, indices::Vararg{Union{Real,AbstractArray},N}
) where {N}
    return setindex!(array, Array(source), indices...)
end
