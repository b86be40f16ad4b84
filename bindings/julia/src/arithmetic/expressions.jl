# Array expressions as trees, which give one element for each point of a loop over some dimensions.
# Views and other wrappers become arithmetic on indices, which count from 0. Little here is compiled
# anew for each expression, since Julia would take longer over that than the device's compiler does.

abstract type Node end

# `offset`, plus each of the loop's coordinates times its stride.
struct Affine <: Node
    offset::Int
    strides::Vector{Int}
end

# A number that the kernel is passed.
struct Input <: Node
    value::Any
end

# A value that its type tells, such as `π`, `Val(2)` or `Float32`.
struct Constant <: Node
    value::Any
end

struct Load <: Node
    array::DeviceArray
    type::DataType
    handle::Handle
    memory::UInt
    offset_bytes::Int
    index::Node
end

# An offset joins that of the array, which spares the launch an argument.
function Load(array::DeviceArray, @nospecialize(index::Node))
    offset_bytes = array.offset_bytes
    if index isa Affine && index.offset != 0
        offset_bytes += index.offset * element_bytes(eltype(array))
        index = Affine(0, index.strides)
    end
    return Load(array, eltype(array), array.handle, array.memory, offset_bytes, index)
end

struct Call <: Node
    f::Any
    arguments::Vector{Node}
end

struct Loop
    pool::Pool
    dims::Vector{Int}
    temporaries::Vector{DeviceArray} # These hold operands from the host until the kernel is submitted.
end

Loop(pool::Pool, dims::Vector{Int}) = Loop(pool, dims, DeviceArray[])

function finish!(loop::Loop)::Nothing
    for array in loop.temporaries
        free!(array)
    end
    return nothing
end

dims_of(array::Union{AbstractArray,Broadcasted})::Vector{Int} = collect(Int, size(array))

@nospecialize

@noinline function refuse_function(f::Any, types::Vector{Type})
    call = "$(f isa Union{Function,Type} ? f : typeof(f))($(join(("::$type" for type in types), ", ")))"
    throw(ArgumentError(
        "`$call` cannot run on the device, where arrays have only Base's arithmetic, comparisons and " *
        "common mathematical functions. Write a `Kernel` for it, or copy the data with `Array(x)`",
    ))
end

@noinline function refuse_operand(type::Type)
    throw(ArgumentError("a $type cannot be used on the device; convert it, or write a `Kernel`"))
end

# ---- Indices ----

# `div` and `rem` for indices, which need no check.
quotient(index::Int, count::Int)::Int = index ÷ count
remainder(index::Int, count::Int)::Int = index % count

fixed(loop::Loop, index::Int)::Affine = Affine(index, zeros(Int, length(loop.dims)))

function plus(a::Node, b::Node)::Node
    a isa Affine && b isa Affine || return Call(+, Node[a, b])
    return Affine(a.offset + b.offset, map(+, a.strides, b.strides))
end

function scaled(index::Node, factor::Int)::Node
    factor == 1 && return index
    index isa Affine || return Call(*, Node[index, Input(factor)])
    return Affine(factor * index.offset, map(stride -> factor * stride, index.strides))
end

# The indices of an array with these dimensions, whose singletons expand to the loop's.
function coordinates(loop::Loop, dims::Vector{Int})::Vector{Node}
    indices = Node[fixed(loop, 0) for _ in dims]
    for (axis, count) in enumerate(dims)
        count == 1 || ((indices[axis]::Affine).strides[axis] = 1)
    end
    return indices
end

function linear_index(loop::Loop, indices::Vector{Node}, dims::Vector{Int})::Node
    length(indices) == 1 && return indices[1]
    index, stride = fixed(loop, 0), 1
    for (coordinate, count) in zip(indices, dims)
        index = plus(index, scaled(coordinate, stride))
        stride *= count
    end
    return index
end

function cartesian_indices(loop::Loop, index::Node, dims::Vector{Int})::Vector{Node}
    indices, stride = Node[], 1
    for count in dims
        above = stride == 1 ? index : Call(quotient, Node[index, Input(stride)])
        stride *= count
        own = stride == prod(dims) ? above : Call(remainder, Node[above, Input(count)])
        push!(indices, count == 1 ? fixed(loop, 0) : own)
    end
    return indices
end

# ---- Elements of device arrays ----

# Where an element lies. There is an index for each dimension, or else a linear one.
Base.@nospecializeinfer function locate(loop::Loop, array::Any, indices::Vector{Node})::Load
    dims = dims_of(array)::Vector{Int}
    array isa DeviceArray && return Load(array, linear_index(loop, indices, dims))
    if array isa Base.ReshapedArray
        return locate(loop, parent(array), Node[linear_index(loop, indices, dims)])
    end
    own = length(indices) == length(dims) ? indices : cartesian_indices(loop, only(indices), dims)
    return locate(loop, parent(array), parent_indices(loop, array, own))
end

function parent_indices(::Loop, array::Union{Adjoint,Transpose}, indices::Vector{Node})::Vector{Node}
    return ndims(parent(array)) == 1 ? indices[2:2] : reverse(indices)
end

function parent_indices(::Loop, array::PermutedDimsArray, indices::Vector{Node})::Vector{Node}
    inverse = typeof(array).parameters[4]
    return indices[Int[inverse...]]
end

function parent_indices(loop::Loop, array::SubArray, indices::Vector{Node})::Vector{Node}
    outer, used = Node[], 0
    for index in Any[parentindices(array)...]
        own = indices[(used + 1):(used += ndims(index)::Int)]
        for list in components(index)::Vector{Any}
            position = list isa Integer ? fixed(loop, Int(list)::Int) : element(loop, list, own)
            position isa Affine || (position = Call(rem, Node[position, Constant(Int)]))
            push!(outer, plus(position, fixed(loop, -1)))
        end
    end
    return outer
end

components(index::Any)::Vector{Any} = Any[index]
components(index::AbstractArray{CartesianIndex{N}}) where {N} = Any[getindex.(index, axis) for axis in 1:N]

is_conjugated(::DeviceArray)::Bool = false
is_conjugated(array::Any)::Bool = xor(array isa Adjoint{<:Complex}, is_conjugated(parent(array)))

as_seen_by(array::Any, value::Node)::Node = is_conjugated(array) ? Call(conj, Node[value]) : value

# ---- Any operand ----

Base.@nospecializeinfer function element(loop::Loop, array::Any, indices::Vector{Node})::Node
    if array isa OrdinalRange{Int,Int}
        return plus(fixed(loop, first(array)::Int), scaled(only(indices), step(array)::Int))
    elseif array isa DeviceArray || root_of(array) isa DeviceArray && array isa Wrapper
        return as_seen_by(array, locate(loop, array, indices))
    end
    push!(loop.temporaries, Base.inferencebarrier(DeviceArray)(loop.pool, array))
    return locate(loop, last(loop.temporaries), indices)
end

Base.@nospecializeinfer function scalar(loop::Loop, value::Any)::Node
    (value isa Type || Base.issingletontype(typeof(value))) && return Constant(value)
    (value isa Numeric || value isa Rational{Int}) && return Input(value)
    isbits(value) || refuse_operand(typeof(value))
    return element(loop, Base.inferencebarrier(fill)(value), Node[])
end

is_number_node(node::Node)::Bool = node isa Input || node isa Constant && node.value isa Number

# A part that holds only numbers, as `@.` makes of `1 // 3`, is worked out here.
Base.@nospecializeinfer @noinline function call(loop::Loop, f::Any, nodes::Vector{Node})::Node
    !isempty(nodes) && all(is_number_node, nodes) || return Call(f, nodes)
    return scalar(loop, f(Any[node.value for node in nodes]...))
end

@specialize

# The tree of a `Broadcasted`, or of one of its arguments.
function lower(loop::Loop, lazy::Broadcasted)::Node
    nodes = Node[]
    foreach(operand -> push!(nodes, lower(loop, operand)), lazy.args)
    return call(loop, lazy.f, nodes)
end

lower(loop::Loop, array::AbstractArray)::Node = element(loop, array, coordinates(loop, dims_of(array)))
lower(loop::Loop, values::Tuple)::Node = lower(loop, Base.vect(values...))
lower(loop::Loop, value::Ref)::Node = scalar(loop, value[])
lower(loop::Loop, value::Any)::Node = scalar(loop, value)

target_of(loop::Loop, array::AbstractArray)::Load = locate(loop, array, coordinates(loop, loop.dims))

# These shortcuts for the usual operands cut the time that a small broadcast takes on the host.
lower(::Loop, value::Numeric)::Node = Input(value)
target_of(loop::Loop, array::DeviceArray)::Load = lower(loop, array)

@noinline function lower(loop::Loop, array::DeviceArray)::Load
    index, steps = fixed(loop, 0), strides(array)
    for (axis, count) in enumerate(size(array))
        count == 1 || (index.strides[axis] = steps[axis])
    end
    return Load(array, index)
end

# ---- Aliasing ----

function byte_range(load::Load, dims::Vector{Int})::UnitRange{Int}
    index, bytes = load.index, element_bytes(load.type)::Int
    index isa Affine || return range(load.offset_bytes; length=sizeof(load.array)::Int)
    reaches = index.strides .* (dims .- 1)
    low, high = sum(reach -> min(reach, 0), reaches; init=0), sum(reach -> max(reach, 0), reaches; init=0)
    return range(load.offset_bytes + low * bytes; length=(high - low + 1) * bytes)
end

function is_same_place(a::Load, b::Load)::Bool
    i, j = a.index, b.index
    i isa Affine && j isa Affine && a.memory == b.memory && a.type === b.type || return false
    return a.offset_bytes == b.offset_bytes && i.strides == j.strides
end

# An array that a kernel meets again, as in `x .+= y`, is passed once. This returns its position among the
# `loads` so far, or else adds it and returns 0.
function repeated_load!(loads::Vector{Load}, load::Load)::Int
    position = findfirst(earlier -> is_same_place(earlier, load), loads)
    return @something position (push!(loads, load); 0)
end

# Whether one work-item may read what another writes.
function has_race(loop::Loop, target::Load, @nospecialize(value::Node))::Bool
    value isa Call && for argument in value.arguments
        has_race(loop, target, argument) && return true
    end
    value isa Load || return false
    has_race(loop, target, value.index) && return true
    value.memory == target.memory && !is_same_place(value, target) || return false
    return !isdisjoint(byte_range(value, loop.dims), byte_range(target, loop.dims))
end

# ---- Walking the loop ----

# Dimensions that follow on in every index are walked as one, so that most loops have a single one.
struct Walk
    axes::Vector{Int} # Each has the strides of this dimension of the loop.
    counts::Vector{Int}
end

follows_on(@nospecialize(node::Node), inner::Int, count::Int, outer::Int)::Bool =
    node isa Affine ? node.strides[outer] == count * node.strides[inner] :
    node isa Load ? follows_on(node.index, inner, count, outer) :
    !(node isa Call) || all(argument -> follows_on(argument, inner, count, outer), node.arguments)

# `order` lists the loop's dimensions, the fastest first.
function Walk(loop::Loop, order::Vector{Int}, trees::Vector{Node})
    walk = Walk(Int[], Int[])
    for axis in order
        loop.dims[axis] == 1 && continue
        joins(tree::Node) = follows_on(tree, last(walk.axes), last(walk.counts), axis)
        if !isempty(walk.axes) && all(joins, trees)
            walk.counts[end] *= loop.dims[axis]
        else
            push!(walk.axes, axis)
            push!(walk.counts, loop.dims[axis])
        end
    end
    return walk
end

# A compiler vectorises only what it knows to be contiguous.
has_unit_stride(index::Affine, walk::Walk)::Bool = !isempty(walk.axes) && index.strides[walk.axes[1]] == 1

passed_axes(index::Affine, walk::Walk)::UnitRange{Int} = (1 + has_unit_stride(index, walk)):length(walk.axes)
