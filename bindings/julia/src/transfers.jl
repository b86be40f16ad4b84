# Copies and fills. What makes one box is one operation of the library. Anything else is packed or
# converted where it lies: on the host by Base, and on the device by a generated kernel.

@noinline function submit_copy(
    pool::Pool, to::Side, from::Side, box::Box, result::R, lent::Tuple, label::AbstractString, after::Events
)::Operation{R} where {R}
    return submit(pool, result, lent, label, after) do options, op, record
        with_rect(to, box.rows.to, box.slices.to) do to_rect
            with_rect(from, box.rows.from, box.slices.from) do from_rect
                Lib.copy_rect(to_rect, from_rect, extent(box), options, op, record)
            end
        end
    end
end

@noinline function submit_fill(pool::Pool, to::Side, box::Box, pattern::Ptr{Cvoid}, bytes::Int)::Nothing
    return discard(submit(pool, nothing, (), "", ()) do options, op, record
        with_rect(to, box.rows.to, box.slices.to) do rect
            Lib.fill_rect(rect, extent(box), pattern, bytes, options, op, record)
        end
    end)
end

@noinline function refuse_element_types(to::Type, from::Type)
    throw(ArgumentError("the element types differ: $to and $from"))
end

"""
    transfer!(to, from; label, after) -> Operation

Start copying `from` to `to`, of the same length and element type, and return at once. `fetch` gives
`to`. At least one is a [`DeviceArray`](@ref), an [`Image`](@ref) or a view of one; the two may belong to
different pools, and may not overlap. Strided views go as one pitched copy of up to three dimensions.

A host array is used in place and kept from the collector. Until the operation is done, do not change
it, nor read it if it is `to`. Later work in the same pool may use it at once.

`copyto!` is the form with no such rules: it takes any arrays, and the host's is yours again when it
returns. See [`launch`](@ref) for the keywords.
"""
function transfer!(to::Transferable, from::Transferable; label::AbstractString="", after::Events=())
    to isa OnDevice || from isa OnDevice || throw(ArgumentError("both arrays are on the host; use `copyto!`"))
    eltype(to) == eltype(from) || refuse_element_types(eltype(to), eltype(from))
    length(to) == length(from) ||
        throw(DimensionMismatch("cannot transfer $(length(from)) elements to $(length(to))"))
    is_linear(to) || is_linear(from) || size(to) == size(from) ||
        throw(DimensionMismatch("strided arrays and images need one size, not $(size(to)) and $(size(from))"))
    box = box_between(to, from, length(from))
    box === nothing && throw(ArgumentError("these strides take more than one pitched copy; use `copyto!`"))
    lent = to isa StridedArray ? destination_roots(to) : from isa StridedArray ? roots_of(from) : ()
    pool, sides = pool_of(to isa OnDevice ? to : from), (side_of(to, 0, true), side_of(from, 0, true))
    return GC.@preserve to from submit_copy(pool, sides..., box, to, lent, label, after)
end

shares_memory(to::AbstractArray, from::AbstractArray)::Bool =
    to isa InPool && from isa InPool && Base.dataids(root_of(to)) == Base.dataids(root_of(from))

# The library can neither convert, nor be lent a mapped array, nor copy between overlapping ranges.
function direct_box(to::AbstractArray, from::AbstractArray, count::Int)::Union{Box,Nothing}
    to isa Transferable && from isa Transferable && eltype(to) == eltype(from) || return nothing
    root_of(to) isa MappedArray || shares_memory(to, from) ? nothing : box_between(to, from, count)
end

# Copies `count` elements, which follow each side's shift. The host's array is free again on return.
function copy_elements!(
    to::AbstractArray, to_shift::Int, from::AbstractArray, from_shift::Int, count::Int
)::Nothing
    box = direct_box(to, from, count)
    box === nothing && return copy_in_steps!(to, to_shift, from, from_shift, count)
    lent = to isa StridedArray ? (Ref{Any}(destination_roots(to)),) : ()
    sides = side_of(to, to_shift, false), side_of(from, from_shift, false)
    pool = pool_of(to isa OnDevice ? to : from)
    op = GC.@preserve to from submit_copy(pool, sides..., box, nothing, lent, "", ())
    return to isa StridedArray || root_of(from) isa StagingArray ? wait(op) : discard(op)
end

shape_of(array::AbstractArray, count::Int) = count == length(array) ? size(array) : (count,)

# Each branch leaves copies that are simpler than the one asked for, and moves only the elements asked for.
Base.@nospecializeinfer @noinline function copy_in_steps!(
    @nospecialize(to::Any), to_shift::Int, @nospecialize(from::Any), from_shift::Int, count::Int
)::Nothing
    T, S, copy_part! = eltype(to), eltype(from), Base.inferencebarrier(copy_elements!)
    check_image_part(to, count)
    check_image_part(from, count)
    if !(from isa InPool) && !(S == T && is_linear(from))
        packed = copyto!(Array{T}(undef, shape_of(to, count)), 1, from, firstindex(from) + from_shift, count)
        copy_part!(to, to_shift, packed, 0, count)
    elseif !(to isa InPool) && !(S == T && is_linear(to) && !(root_of(to) isa MappedArray))
        packed = Array{S}(undef, shape_of(from, count))
        copy_part!(packed, 0, from, from_shift, count)
        copyto!(to, firstindex(to) + to_shift, packed, 1, count)
    elseif can_copy_by_kernel(to, from)
        S == T || is_numeric(S) && is_numeric(T) || refuse_element_types(T, S)
        copy_by_kernel!(to, to_shift, from, from_shift, count)
    else
        packs_source = from isa InPool && !is_linear(from)
        near, type = packs_source || !(to isa InPool) ? (from, S) : (to, to isa InImage ? T : S)
        spare = DeviceArray{type}(pool_of(near), undef, shape_of(near, count))
        try
            copy_part!(spare, 0, from, from_shift, count)
            copy_part!(to, to_shift, spare, 0, count)
        finally
            free!(spare)
        end
    end
    return nothing
end

can_copy_by_kernel(to::AbstractArray, from::AbstractArray)::Bool =
    (to, from) isa NTuple{2,AnyDeviceArray} && pool_of(to) === pool_of(from) && !shares_memory(to, from)

function copy_whole!(to::AbstractArray, from::AbstractArray)
    length(from) <= length(to) || throw(BoundsError(to, 1:length(from)))
    copy_elements!(to, 0, from, 0, length(from))
    return to
end

function copy_range!(to::AbstractArray, to_start::Int, from::AbstractArray, from_start::Int, count::Int)
    count >= 0 || throw(ArgumentError("cannot copy $count elements"))
    count == 0 && return to
    checkbounds(to, range(to_start; length=count))
    checkbounds(from, range(from_start; length=count))
    copy_elements!(to, to_start - firstindex(to), from, from_start - firstindex(from), count)
    return to
end

function copy_block!(
    to::AbstractArray, to_block::CartesianIndices, from::AbstractArray, from_block::CartesianIndices
)
    size(to_block) == size(from_block) ||
        throw(ArgumentError("the blocks' sizes differ: $(size(to_block)) and $(size(from_block))"))
    copy_whole!(subarray(to, to_block.indices...), subarray(from, from_block.indices...))
    return to
end

for (To, From) in ((InPool, InPool), (InPool, AbstractArray), (AbstractArray, InPool))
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

Base.copyto!(to::PermutedDimsArray, from::InPool) = copy_whole!(to, from)

function Base.fill!(array::InPool, value::Any)
    pattern = eltype(array)[value]
    box = array isa OnDevice ? box_between(array, array, length(array)) : nothing
    if box === nothing
        assign!(array, Ref(only(pattern)))
    else
        side, address = side_of(array, 0, false), Ptr{Cvoid}(pointer(pattern))
        GC.@preserve array pattern submit_fill(pool_of(array), side, box, address, sizeof(pattern))
    end
    return array
end
