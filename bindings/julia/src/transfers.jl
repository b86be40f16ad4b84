# Copies and fills.

@noinline function submit_copy(
    to::Transferable, from::Transferable, box::Box, shifts::Dims{2}, lends::Bool,
    label::AbstractString, after::Events,
)::Operation
    pool = pool_of(to isa OnDevice ? to : from)
    lent = to isa StridedArray ? roots_of(to) : from isa StridedArray && lends ? roots_of(from) : ()
    flags = lends ? Lib.LENT : UInt32(0)
    return submit(pool, to, lent, label, after) do options, op, record
        with_rect(to, shifts[1], (box.rows.to, box.slices.to), flags) do to_rect
            with_rect(from, shifts[2], (box.rows.from, box.slices.from), flags) do from_rect
                Lib.copy_rect(to_rect, from_rect, extent(box), options, op, record)
            end
        end
    end
end

@noinline function refuse_element_types(to::AbstractArray, from::AbstractArray)
    throw(ArgumentError("the element types differ: $(eltype(to)) and $(eltype(from))"))
end

"""
    transfer!(to, from; label, after) -> Operation

Start copying `from` to `to`, of the same length and element type, and return at once. `fetch` gives
`to`. At least one is a [`DeviceArray`](@ref), an [`Image`](@ref) or a view of one; the two may belong to
different pools, and may not overlap. Strided views go as one pitched copy of up to three dimensions.

A host array is used in place and kept from the collector. Until the operation is done, do not change
it, nor read it if it is `to`. Later work in the same pool may use it at once.

`copyto!` is the form with no such rules: the host array is yours again when it returns. See
[`launch`](@ref) for the keywords.
"""
function transfer!(to::Transferable, from::Transferable; label::AbstractString="", after::Events=())
    to isa OnDevice || from isa OnDevice || throw(ArgumentError("both arrays are on the host; use `copyto!`"))
    eltype(to) == eltype(from) || refuse_element_types(to, from)
    length(to) == length(from) ||
        throw(DimensionMismatch("cannot transfer $(length(from)) elements to $(length(to))"))
    box = box_between(to, from)
    isempty(box.repeats) ||
        throw(ArgumentError("these strides take more than one pitched copy; use `copyto!`"))
    return submit_copy(to, from, box, (0, 0), true, label, after)
end

# Returns once the caller may use its host array again.
function copy_box!(to::Transferable, from::Transferable, box::Box, to_start::Int, from_start::Int)::Nothing
    uses_in_place = to isa StridedArray || root_of(from) isa StagingArray
    pending = Operation[]
    each_repeat(box) do to_shift, from_shift
        op = submit_copy(to, from, box, (to_start + to_shift, from_start + from_shift), false, "", ())
        uses_in_place ? push!(pending, op) : release(op)
    end
    return foreach(wait, pending)
end

# Calls `f` on the elements of `from` in a form that can be copied to `to` as they are.
function with_plain_source(f::F, to::Transferable, from::Transferable)::Nothing where {F}
    if eltype(from) != eltype(to)
        from isa StridedArray || refuse_element_types(to, from)
        f(Array{eltype(to)}(from))
    elseif to isa OnDevice && from isa OnDevice && Base.dataids(root_of(to)) == Base.dataids(root_of(from))
        spare = copy(from)
        try
            f(spare)
        finally
            free!(spare)
        end
    else
        f(from)
    end
    return nothing
end

# Such a destination takes its elements from an `Array` in between.
needs_detour(to::Transferable, from::Transferable)::Bool =
    to isa StridedArray && (eltype(to) != eltype(from) || root_of(to) isa MappedArray)

# Packing such an array on the host is cheaper than an operation for each of its pieces.
is_too_scattered(array::StridedArray)::Bool = !isempty(box_between(array, array).repeats)
is_too_scattered(::OnDevice)::Bool = false

function copy_whole!(to::Transferable, from::Transferable)
    length(from) <= length(to) || throw(BoundsError(to, 1:length(from)))
    if needs_detour(to, from) || is_too_scattered(to) || is_too_scattered(from)
        return copyto!(to, Array(from))
    end
    with_plain_source(source -> copy_box!(to, source, box_between(to, source), 0, 0), to, from)
    return to
end

function copy_range!(to::Transferable, to_start::Int, from::Transferable, from_start::Int, count::Int)
    count >= 0 || throw(ArgumentError("cannot copy $count elements"))
    count == 0 && return to
    checkbounds(to, range(to_start; length=count))
    checkbounds(from, range(from_start; length=count))
    is_linear(to) && is_linear(from) ||
        throw(ArgumentError("a range of elements can only be copied between contiguous arrays; use views"))
    needs_detour(to, from) && return copyto!(to, to_start, Array(from), from_start, count)
    with_plain_source(source -> copy_box!(to, source, Box(count), to_start - 1, from_start - 1), to, from)
    return to
end

function copy_block!(
    to::Transferable, to_block::CartesianIndices, from::Transferable, from_block::CartesianIndices
)
    size(to_block) == size(from_block) ||
        throw(ArgumentError("the blocks' sizes differ: $(size(to_block)) and $(size(from_block))"))
    # Base's views, which unlike a contiguous `DeviceArray` hold no handle.
    part(array::AbstractArray, block::CartesianIndices) =
        invoke(view, Tuple{AbstractArray,Vararg{Any,ndims(block)}}, array, block.indices...)
    copy_whole!(part(to, to_block), part(from, from_block))
    return to
end

for (To, From) in ((OnDevice, OnDevice), (OnDevice, StridedArray), (StridedArray, OnDevice))
    @eval begin
        Base.copyto!(to::$To, from::$From) = copy_whole!(to, from)
        function Base.copyto!(to::$To, to_start::Integer, from::$From, from_start::Integer, count::Integer)
            return copy_range!(to, Int(to_start), from, Int(from_start), Int(count))
        end
        function Base.copyto!(to::$To, to_block::CartesianIndices, from::$From, from_block::CartesianIndices)
            return copy_block!(to, to_block, from, from_block)
        end
    end
end

Base.copyto!(to::OnDevice, from::AbstractRange) = copyto!(to, collect(from))

function Base.fill!(array::OnDevice{T}, value::Any) where {T}
    pattern = T[value]
    box = box_between(array, array)
    each_repeat(box) do shift, _
        op = submit(pool_of(array), nothing, (), "", ()) do options, into, record
            with_rect(array, shift, (box.rows.to, box.slices.to), UInt32(0)) do rect
                Lib.fill_rect(rect, extent(box), pattern, sizeof(pattern), options, into, record)
            end
        end
        release(op)
    end
    return array
end
