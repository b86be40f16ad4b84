# Views, reshapes and reinterpretations. A contiguous one is a `DeviceArray` with a handle of its own.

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

# Base's view, which holds no handle.
subarray(array::AbstractArray, indices::Vararg{Any,M}) where {M} =
    invoke(view, Tuple{AbstractArray,Vararg{Any,M}}, array, indices...)

function Base.view(array::DeviceArray, given::Vararg{Any,M}) where {M}
    indices = to_indices(array, given)
    is_contiguous(indices) || return subarray(array, indices...)
    checkbounds(array, indices...)
    dims = map(length, filter(index -> index isa AbstractUnitRange, indices))
    return buffer_view(array, offset_of(array, indices), eltype(array), map(Int, dims))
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

function Base.reinterpret(::typeof(reshape), ::Type{T}, array::DeviceArray{S}) where {T,S}
    element_code(T)
    new, old = element_bytes(T), element_bytes(S)
    new == old && return buffer_view(array, 0, T, size(array))
    new < old && old % new == 0 && return buffer_view(array, 0, T, (old ÷ new, size(array)...))
    new > old && size(array, 1) * old == new && return buffer_view(array, 0, T, Base.tail(size(array)))
    throw(ArgumentError("a $(summary(array)) cannot gain or lose a first dimension as an array of $T"))
end

function Base.reinterpret(::Type{T}, part::SubArray{S,<:Any,<:DeviceArray}) where {T,S}
    whole, (rows, rest...) = reinterpret(T, parent(part)), parentindices(part)
    new, old = element_bytes(T), element_bytes(S)
    new == old && return subarray(whole, rows, rest...)
    rows isa AbstractUnitRange && (first(rows) - 1) * old % new == last(rows) * old % new == 0 ||
        throw(ArgumentError("the columns of this view are no whole numbers of $T; `copy` it first"))
    return subarray(whole, ((first(rows) - 1) * old ÷ new + 1):(last(rows) * old ÷ new), rest...)
end

# ---- Device arrays as indices ----

function Base.checkindex(::Type{Bool}, axis::AbstractUnitRange, list::DeviceArray{<:Union{Signed,Unsigned}})
    above, below = broadcasted(>=, list, first(axis)), broadcasted(<=, list, last(axis))
    return map_reduce(&, broadcasted(&, above, below))
end

# The host has to know how many elements a mask selects, so it finds their positions too.
function Base.collect(mask::Base.LogicalIndex{T,<:DeviceArray{Bool}}) where {T}
    return findall(T == Int ? vec(Array(mask.mask)) : Array(mask.mask))
end
