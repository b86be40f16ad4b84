# Functions of Base whose generic methods would loop over single elements.

Base.write(io::IO, array::InPool) = write(io, Array(array))
Base.read!(io::IO, array::InPool) = copyto!(array, read!(io, Array{eltype(array)}(undef, size(array))))

function Base.permutedims!(to::AnyDeviceArray, from::AnyDeviceArray, order::Any)
    permuted = PermutedDimsArray(from, Tuple(order))
    size(to) == size(permuted) || throw(DimensionMismatch("cannot permute to $(size(to)) from $(size(from))"))
    return copyto!(to, permuted)
end

function Base.reverse(array::AnyDeviceArray; dims::Any=:)
    dims isa Colon || all(in(1:ndims(array)), dims) && allunique(dims) ||
        throw(ArgumentError("invalid dimensions $dims for reversing a $(summary(array))"))
    steps = ntuple(axis -> dims isa Colon || axis in dims ? -1 : 1, ndims(array))
    return array[map((count, step) -> step < 0 ? (count:-1:1) : (1:1:count), size(array), steps)...]
end

Base.reverse!(array::AnyDeviceArray; dims::Any=:) =
    with_temporary(Base.Fix1(copyto!, array), reverse(array; dims))

# Base makes the result like the first part, which for a number would be on the host.
for join in (:vcat, :hcat)
    @eval function Base.$join(first::Number, second::DeviceArray, rest::Union{Number,AbstractArray}...)
        return with_temporary(start -> $join(start, second, rest...), DeviceArray(second.pool, [first]))
    end
end

Base.hvncat(axis::Int, first::DeviceArray, rest::Any...) = cat(first, rest...; dims=axis)

# This is behind `[a b; c d]` and the like. The blocks come along `first`, then `second`, then the rest.
function Base.hvncat_fill!(
    whole::DeviceArray{<:Any,N}, ::Vector{Int}, ::Vector{Int}, first::Int, second::Int, blocks::Tuple
) where {N}
    corner = zeros(Int, max(N, 2))
    for block in blocks
        extent = [block isa AbstractArray ? size(block, axis) : 1 for axis in eachindex(corner)]
        part = subarray(whole, ntuple(axis -> corner[axis] .+ (1:extent[axis]), Val(N))...)
        block isa AbstractArray ? copyto!(part, block) : fill!(part, block)
        for axis in [first; second; 3:N]
            (corner[axis] += extent[axis]) < size(whole, axis) && break
            corner[axis] = 0
        end
    end
    return nothing
end

for Left in (AnyDeviceArray, AbstractArray), Right in (AnyDeviceArray, AbstractArray)
    Left == Right == AbstractArray || @eval begin
        Base.:(==)(a::$Left, b::$Right) = holds_for_all(==, a, b)
        Base.isequal(a::$Left, b::$Right) = holds_for_all(isequal, a, b)
    end
end

holds_for_all(f::Function, a::AbstractArray, b::AbstractArray)::Bool =
    axes(a) == axes(b) && map_reduce(&, broadcasted(f, a, b))
