# The geometry of transfers. The library moves boxes: contiguous rows, a pitch apart, in slices that
# are a whole number of rows apart. Two strided arrays of one shape come to one box, or else to one
# box repeated along the dimensions that do not fit it.

# A dimension of a transfer, with its stride in elements at either end.
struct Axis
    length::Int
    to::Int
    from::Int
end

const UNUSED_AXIS = Axis(1, 0, 0)

struct Box
    width::Int
    rows::Axis
    slices::Axis
    repeats::Vector{Axis}
end

const NO_REPEATS = Axis[]

Box(width::Int) = Box(width, UNUSED_AXIS, UNUSED_AXIS, NO_REPEATS)

extent(box::Box)::Lib.Triple = (box.width, box.rows.length, box.slices.length)

packed_strides(dims::Dims{N}) where {N} = ntuple(axis -> prod(dims[1:(axis - 1)]; init=1), Val(N))

function is_packed(dims::Dims{N}, steps::Dims{N})::Bool where {N}
    expected = 1
    for (count, step) in zip(dims, steps)
        count == 1 || step == expected || return any(iszero, dims)
        expected *= count
    end
    return true
end

is_packed(array::StridedArray)::Bool = array isa DenseArray || is_packed(size(array), strides(array))

continues(inner::Axis, outer::Axis)::Bool =
    outer.to == inner.length * inner.to && outer.from == inner.length * inner.from

# With no dimension of length 1, and those that follow on at both ends joined. The first has stride 1.
function joined_axes(dims::Dims{N}, to::Dims{N}, from::Dims{N})::Vector{Axis} where {N}
    joined = [Axis(1, 1, 1)]
    for axis in map(Axis, dims, to, from)
        inner = last(joined)
        if continues(inner, axis)
            joined[end] = Axis(inner.length * axis.length, inner.to, inner.from)
        elseif axis.length > 1
            push!(joined, axis)
        end
    end
    return joined
end

fits_rows(axis::Axis, width::Int)::Bool = min(axis.to, axis.from) >= width

function fits_slices(axis::Axis, rows::Axis)::Bool
    fits(pitch::Int, row_pitch::Int) = pitch >= rows.length * row_pitch && pitch % row_pitch == 0
    return fits(axis.to, rows.to) && fits(axis.from, rows.from)
end

# Removes and returns the longest axis that `fits`, for the fewest repeats.
function take_longest!(fits::F, candidates::Vector{Axis})::Axis where {F}
    fitting = findall(fits, candidates)
    return isempty(fitting) ? UNUSED_AXIS : popat!(candidates, argmax(i -> candidates[i].length, fitting))
end

@noinline function Box(dims::Dims{N}, to::Dims{N}, from::Dims{N}) where {N}
    is_packed(dims, to) && is_packed(dims, from) && return Box(prod(dims))
    rest = joined_axes(dims, to, from)
    width = popfirst!(rest).length
    if length(rest) == 2 && fits_rows(rest[1], width) && fits_slices(rest[2], rest[1])
        return Box(width, rest[1], rest[2], NO_REPEATS)
    end
    rows = take_longest!(axis -> fits_rows(axis, width), rest)
    slices = rows === UNUSED_AXIS ? rows : take_longest!(axis -> fits_slices(axis, rows), rest)
    return Box(width, rows, slices, rest)
end

# Calls `f(to_offset, from_offset)` for each repeat of the box.
function each_repeat(
    f::F, box::Box, level::Int=length(box.repeats), to::Int=0, from::Int=0
)::Nothing where {F}
    if level == 0
        f(to, from)
    else
        axis = box.repeats[level]
        for step in 0:(axis.length - 1)
            each_repeat(f, box, level - 1, to + step * axis.to, from + step * axis.from)
        end
    end
    return nothing
end

# ---- From arrays to boxes ----

const InImage{T,N} = Union{Image{T,N},SubArray{T,N,<:Image}}
const Transferable{T,N} = Union{OnDevice{T,N},StridedArray{T,N}}

function strides_of(array::Transferable)::Dims{ndims(array)}
    array isa InImage && return packed_strides(size(array))
    array isa SubArray && !all(index -> index isa Union{Integer,AbstractRange}, parentindices(array)) &&
        throw(ArgumentError("only a view with ranges and single indices can be copied or filled"))
    return strides(array)
end

# The strides that step through `array`'s elements in order, as if it had the shape `dims`.
function strides_as(array::Transferable, dims::Dims{N})::Dims{N} where {N}
    steps = strides_of(array)
    size(array) == dims && return steps
    !(array isa InImage) && is_packed(size(array), steps) && return packed_strides(dims)
    throw(DimensionMismatch("strided arrays and images need one size, not $(size(array)) and $dims"))
end

is_linear(array::Transferable)::Bool = !(array isa InImage) && is_packed(size(array), strides_of(array))

function box_between(to::Transferable, from::Transferable)::Box
    is_linear(to) && is_linear(from) && return Box(length(from))
    is_linear(to) || length(to) == length(from) ||
        throw(DimensionMismatch("a strided array or image of size $(size(to)) cannot take $(size(from))"))
    dims = is_linear(from) ? size(to) : size(from)
    to_steps, from_steps = strides_as(to, dims), strides_as(from, dims)
    (to isa InImage || from isa InImage) || return Box(dims, to_steps, from_steps)
    axes = map(Axis, dims, to_steps, from_steps)
    axes[1].length == 1 || axes[1].to == axes[1].from == 1 ||
        throw(ArgumentError("an array that is copied to or from an image needs contiguous columns"))
    return Box(dims[1], get(axes, 2, UNUSED_AXIS), get(axes, 3, UNUSED_AXIS), NO_REPEATS)
end

# ---- One end of a box, for the library ----

function image_origin(part::InImage)::Lib.Triple
    part isa Image && return (0, 0, 0)
    indices = parentindices(part)
    parent(part) isa Image{<:Any,ndims(part)} && indices isa Tuple{Vararg{AbstractUnitRange}} ||
        throw(ArgumentError("a view of an image needs a unit range for each dimension"))
    return ntuple(axis -> axis <= length(indices) ? first(indices[axis]) - 1 : 0, Val(3))
end

# Calls `f(rect)` for the box that starts `shift` elements after the array's first.
@inline function with_rect(f::F, array::InImage, ::Int, ::Dims{2}, ::UInt32) where {F}
    return GC.@preserve array f(Lib.Rect(; image=root_of(array).handle, origin=image_origin(array)))
end

@inline function with_rect(f::F, array::OnDevice, shift::Int, pitches::Dims{2}, ::UInt32) where {F}
    buffer = root_of(array)
    start = shift + (array isa SubArray ? offset_of(buffer, parentindices(array)) : 0)
    rect = Lib.Rect(
        ; buffer=buffer.handle, origin=(start, 0, 0), row_pitch=pitches[1], slice_pitch=pitches[2]
    )
    return GC.@preserve array f(rect)
end

@inline function with_rect(
    f::F, array::StridedArray{T}, shift::Int, pitches::Dims{2}, flags::UInt32
) where {F,T}
    # Up to the array's last element in memory.
    reach = sum(map((count, step) -> (count - 1) * max(step, 0), size(array), strides(array)); init=1)
    host = Ref(Lib.Host(;
        flags, type=element_code(T), data=host_address(array) + shift * element_bytes(T),
        count=isempty(array) ? 0 : reach - shift, staging=staging_of(array),
    ))
    return GC.@preserve array host f(Lib.Rect(;
        host=pointer_from_objref(host), row_pitch=pitches[1], slice_pitch=pitches[2]
    ))
end

# An empty view may point outside its parent.
host_address(array::StridedArray)::Ptr{Cvoid} = isempty(array) ? C_NULL : pointer(array)
