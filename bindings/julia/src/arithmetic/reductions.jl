# Reductions. The elements behind each result are cut into parts, and a team of work-items reduces each
# part. A second launch combines the parts, or for a single result the host does.
#
# On a GPU a team reads neighbouring elements and meets in local memory. On a CPU it is one work-item,
# whose several totals let the compiler vectorise without reordering a sum.

reduction_group(device::Device)::Int = device.kind == :cpu ? 1 : min(256, prevpow(2, device.max_group_size))

const MOST_PARTS = 1024

struct Division
    outputs::Int
    count::Int # This many elements make one result.
    parts::Int
    team::Int
end

function Division(pool::Pool, outputs::Int, count::Int, is_contiguous::Bool)
    group = pool.reduction_group
    # Where neighbouring elements belong to different results, so should neighbouring work-items.
    team = is_contiguous || outputs < 32 ? min(group, nextpow(2, count)) : 1
    least_each, items = group == 1 ? (16384, MOST_PARTS) : (8, 2048 * pool.device.compute_units)
    parts = min(cld(count, team * least_each), cld(items, outputs * team), MOST_PARTS)
    return Division(outputs, count, parts, team)
end

const OPERATORS = IdDict{Any,Function}(
    Base.add_sum => +, Base.mul_prod => *, (op => op for op in (+, *, min, max, &, |, xor))...
)

function neutral(op::Function, ::Type{T})::T where {T}
    op === min && return typemax(T)
    op === max && return typemin(T)
    op === (&) && return ~zero(T)
    return op === (*) ? one(T) : zero(T)
end

@nospecialize

# Reduces `source` along the dimensions `reduced`, and returns the results of each part in turn: in a vector
# on the host, or as the columns of a matrix on the device. `start` is neutral, and has the totals' type.
Base.@nospecializeinfer @noinline function reduce_parts(
    op::Any, start::Any, source::Any, pool::Pool, dims::Vector{Int}, reduced::Vector{Int}, is_for_host::Bool
)
    loop, type, group = Loop(pool, dims), typeof(start), pool.reduction_group
    try
        tree, kept = lower(loop, source), Int[axis for axis in eachindex(dims) if !(axis in reduced)]
        walk, invocation = Walk(loop, [reduced; kept], Node[tree]), Invocation(:reduction)
        is_contiguous = something(findfirst(>(1), dims), 0) in reduced
        (; outputs, count, parts, team) = Division(pool, prod(dims[kept]), prod(dims[reduced]), is_contiguous)
        results = is_for_host ? host_results(start, parts) : DeviceMatrix{type}(pool, undef, (outputs, parts))
        push!(invocation.signature, objectid(op), objectid(type), group)
        push!(invocation.arguments, output_record(results)::Lib.Arg)
        for number in (outputs, count, parts, team)
            pass!(invocation, number)
        end
        pass!(invocation, start)
        pass_walk!(invocation, walk)
        pass_tree!(invocation, walk, tree)
        kernel = @something find_generated(pool, invocation) begin
            generate!(pool, invocation, Translation.reduction_source(walk, tree, op, type, group))
        end
        GC.@preserve tree results begin
            output = is_for_host ? results : nothing
            launch_generated(kernel, invocation, outputs * parts * team, group, output)
        end
        return results
    finally
        finish!(loop)
    end
end

@specialize

host_results(start::Number, parts::Int) = Vector{typeof(start)}(undef, parts)

output_record(results::Vector)::Lib.Arg = argument_record(Out(results))
output_record(results::DeviceArray)::Lib.Arg = argument_record(results)

# The type of `op`'s result on the elements.
function reduced_type(op::F, lazy::Broadcasted) where {F}
    element = result_type(lazy)
    result = Base.promote_op(op, element, element)
    element <: Numeric && result <: Numeric && result != Union{} && haskey(OPERATORS, op) && return result
    return refuse_function(op, Type[element, element])
end

# A `Float16` total would soon stop growing.
total_type(::Type{T}) where {T} = T == Float16 ? Float32 : T

# All of a broadcast's elements as one number.
function map_reduce(op::F, given::Broadcasted) where {F}
    lazy = Broadcast.instantiate(given)
    T = reduced_type(op, lazy)
    length(lazy) == 0 && return reduce(op, T[])
    operator, dims = OPERATORS[op], dims_of(lazy)
    start = neutral(operator, total_type(T))
    parts = reduce_parts(operator, start, lazy, pool_among(lazy), dims, collect(eachindex(dims)), true)
    return convert(T, foldl(op, parts::Vector{total_type(T)}))::T
end

# Combines each element of `to` with the elements of the broadcast that it expands to.
function map_reduce!(op::F, to::AbstractArray, given::Broadcasted) where {F}
    lazy = Broadcast.instantiate(given)
    T, pool, dims = reduced_type(op, lazy), pool_among(lazy), dims_of(lazy)
    all(axis -> size(to, axis) in (1, get(dims, axis, 1)), 1:ndims(to)) ||
        throw(DimensionMismatch("cannot reduce a size of $(size(lazy)) to $(size(to))"))
    length(lazy) == 0 && return to
    operator = OPERATORS[op]
    start = neutral(operator, total_type(eltype(to) <: Numeric ? promote_type(T, eltype(to)) : T))
    reduced = Int[axis for axis in eachindex(dims) if size(to, axis) == 1]
    results::DeviceMatrix{typeof(start)} = reduce_parts(operator, start, lazy, pool, dims, reduced, false)
    while size(results, 2) > 1
        results = with_temporary(results) do parts
            reduce_parts(operator, start, parts, pool, dims_of(parts), [2], false)
        end
    end
    totals = with_temporary(parts -> reshape(parts, size(to)), results)
    with_temporary(totals -> broadcast!(operator, to, to, totals), totals)
    return to
end

struct NoInit end

function map_reduce(op::F, lazy::Broadcasted, ::Colon, init::Any) where {F}
    init isa NoInit && return map_reduce(op, lazy)
    return length(lazy) == 0 ? init : op(init, map_reduce(op, lazy))
end

function map_reduce(op::F, given::Broadcasted, dims::Any, init::Any) where {F}
    lazy = Broadcast.instantiate(given)
    T, shape = reduced_type(op, lazy), map(length, Base.reduced_indices(axes(lazy), dims))
    # This throws Base's error for the extremes of no elements.
    init isa NoInit && length(lazy) == 0 && prod(shape) > 0 && reduce(op, T[])
    start = init isa NoInit ? neutral(OPERATORS[op], T) : init
    return map_reduce!(op, fill!(DeviceArray{typeof(start)}(pool_among(lazy), undef, shape), start), lazy)
end

function Base.mapreduce(
    f::F, op::G, first::AnyDeviceArray, rest::AbstractArray...; dims::Any=:, init::Any=NoInit()
) where {F,G}
    check_same_size(first, rest...)
    # Base knows a few empty reductions that depend on `f`, such as `maximum(abs, [])`.
    if isempty(first) && (rest, dims, init) === ((), :, NoInit())
        return Base.mapreduce_empty(f, op, eltype(first))
    end
    return map_reduce(op, broadcasted(f, first, rest...), dims, init)
end

# This is behind `sum!` and the like.
function Base._mapreducedim!(f::Any, op::Any, to::AbstractArray, array::AnyDeviceArray)
    return map_reduce!(op, to, broadcasted(f, array))
end

function predicate(name::Symbol, f::F, array::AnyDeviceArray) where {F}
    lazy = Broadcast.instantiate(broadcasted(f, array))
    result_type(lazy) == Bool || throw(TypeError(name, Bool, result_type(lazy)))
    return lazy
end

for (name, op) in ((:any, |), (:all, &))
    @eval Base.$name(array::AnyDeviceArray; dims::Any=:) = $name(identity, array; dims)
    @eval function Base.$name(f::F, array::AnyDeviceArray; dims::Any=:) where {F<:Function}
        return map_reduce($op, predicate($(QuoteNode(name)), f, array), dims, NoInit())
    end
end

Base.count(array::AnyDeviceArray; dims::Any=:, init::Any=0) = count(identity, array; dims, init)

function Base.count(f::F, array::AnyDeviceArray; dims::Any=:, init::Any=0) where {F}
    return map_reduce(Base.add_sum, predicate(:count, f, array), dims, init)
end

Base.in(value::Number, array::AnyDeviceArray) = any(==(value), array)

Base.extrema(array::AnyDeviceArray) = (minimum(array), maximum(array))
