# The geometry of transfers. The library moves boxes: contiguous rows, a pitch apart, in slices that
# are a whole number of rows apart. Two strided arrays of one shape may or may not come to one box.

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
end

Box(width::Int) = Box(width, UNUSED_AXIS, UNUSED_AXIS)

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

@noinline function pitched_box(dims::Dims{N}, to::Dims{N}, from::Dims{N})::Union{Box,Nothing} where {N}
    any(iszero, dims) && return Box(0)
    axes = joined_axes(dims, to, from)
    width, rows, slices = axes[1].length, get(axes, 2, UNUSED_AXIS), get(axes, 3, UNUSED_AXIS)
    length(axes) == 1 && return Box(width)
    fits = fits_rows(rows, width) && (length(axes) == 2 || length(axes) == 3 && fits_slices(slices, rows))
    return fits ? Box(width, rows, slices) : nothing
end

# ---- From arrays to boxes ----

const Transferable{T,N} = Union{OnDevice{T,N},StridedArray{T,N}}

has_strides(array::Transferable)::Bool =
    !(array isa SubArray) || parentindices(array) isa Tuple{Vararg{Union{Integer,AbstractRange{<:Integer}}}}

# Whether the elements lie one after another in a buffer or in the host's memory.
is_linear(::AbstractArray)::Bool = false
is_linear(::Union{DeviceArray,Array})::Bool = true
is_linear(array::Transferable)::Bool =
    !(array isa InImage) && has_strides(array) && is_packed(size(array), strides(array))

# The strides that step through `array`'s elements in order, as if it had the shape `dims`.
strides_as(array::Transferable, dims::Dims) =
    array isa InImage || is_linear(array) ? packed_strides(dims) : strides(array)

function check_image_part(part::AbstractArray, count::Int)::Nothing
    part isa InImage || return nothing
    image_origin(part)
    count == length(part) || throw(DimensionMismatch("cannot copy $count of an image's $(size(part)) pixels"))
    return nothing
end

# The box for `count` elements, if there is one. They are all of any array that is not linear.
function box_between(to::Transferable, from::Transferable, count::Int)::Union{Box,Nothing}
    is_linear(to) && is_linear(from) && return Box(count)
    check_image_part(to, count)
    check_image_part(from, count)
    return is_linear(from) ? shaped_box(to, from, count, size(to)) : shaped_box(to, from, count, size(from))
end

function shaped_box(to::Transferable, from::Transferable, count::Int, dims::Dims{N}) where {N}
    fits(array::Transferable) = is_linear(array) || has_strides(array) && size(array) == dims
    prod(dims) == count && fits(to) && fits(from) || return nothing
    to_steps, from_steps = strides_as(to, dims)::Dims{N}, strides_as(from, dims)::Dims{N}
    (to isa InImage || from isa InImage) || return pitched_box(dims, to_steps, from_steps)
    columns, rows, slices = (map(Axis, dims, to_steps, from_steps)..., UNUSED_AXIS, UNUSED_AXIS)
    columns.length == 1 || columns.to == columns.from == 1 || return nothing
    fits_rows(rows, dims[1]) && (N == 2 || fits_slices(slices, rows)) || return nothing
    return Box(dims[1], rows, slices)
end

# ---- One end of a box, for the library ----

function image_origin(part::InImage)::Lib.Triple
    part isa Image && return (0, 0, 0)
    indices = parentindices(part)
    parent(part) isa Image{<:Any,ndims(part)} && indices isa Tuple{Vararg{AbstractUnitRange}} ||
        throw(ArgumentError("a view of an image needs a unit range for each dimension"))
    return ntuple(axis -> axis <= length(indices) ? first(indices[axis]) - 1 : 0, Val(3))
end

# It has no pitches yet, and is the same type for all arrays, so that the rest is compiled once.
@kwdef struct Side
    buffer::Handle = NO_HANDLE
    image::Handle = NO_HANDLE
    origin::Lib.Triple = (0, 0, 0)
    host::Union{Lib.Host,Nothing} = nothing
end

# The end that starts `shift` elements after the array's first. The caller preserves the array.
side_of(array::InImage, ::Int, ::Bool)::Side = Side(; image=root_of(array).handle, origin=image_origin(array))

function side_of(array::OnDevice, shift::Int, ::Bool)::Side
    buffer = root_of(array)
    start = shift + (array isa SubArray ? offset_of(buffer, parentindices(array)) : 0)
    return Side(; buffer=buffer.handle, origin=(start, 0, 0))
end

function side_of(array::StridedArray{T}, shift::Int, is_lent::Bool)::Side where {T}
    return Side(; host=Lib.Host(;
        flags=is_lent ? Lib.LENT : 0, type=element_code(T), staging=staging_of(array),
        data=host_address(array) + shift * element_bytes(T),
        count=isempty(array) ? 0 : last_offset(array) + 1 - shift,
    ))
end

@inline function with_rect(f::F, side::Side, row_pitch::Int, slice_pitch::Int) where {F}
    (; buffer, image, origin, host) = side
    image === NO_HANDLE || return f(Lib.Rect(; image, origin))
    host === nothing && return f(Lib.Rect(; buffer, origin, row_pitch, slice_pitch))
    held = Ref(host)
    return GC.@preserve held f(Lib.Rect(; host=pointer_from_objref(held), row_pitch, slice_pitch))
end

# An empty view may point outside its parent.
host_address(array::StridedArray)::Ptr{Cvoid} = isempty(array) ? C_NULL : pointer(array)
