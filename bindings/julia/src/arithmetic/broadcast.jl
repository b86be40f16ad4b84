# Broadcasts, each as one kernel.

struct DeviceStyle <: Broadcast.AbstractArrayStyle{Any} end

Broadcast.BroadcastStyle(::Type{<:AnyDeviceArray}) = DeviceStyle()

@nospecialize

function store!(loop::Loop, target::Load, value::Node)::Nothing
    walk = Walk(loop, collect(eachindex(loop.dims)), Node[target, value])
    invocation = Invocation(:elementwise)
    pass!(invocation, prod(loop.dims))
    pass_walk!(invocation, walk)
    pass_tree!(invocation, walk, target)
    pass_tree!(invocation, walk, value)
    kernel = @something find_generated(loop.pool, invocation) begin
        generate!(loop.pool, invocation, Translation.elementwise_source(walk, target, value))
    end
    # On a CPU each work-group is a call, so the library's choice is too small there.
    group = loop.pool.device.kind == :cpu ? min(4096, kernel.kernel.max_group_size) : 0
    GC.@preserve target value launch_generated(kernel, invocation, prod(loop.dims), group, nothing)
    return nothing
end

# `to .= source`, for a source whose size is known to fit.
Base.@nospecializeinfer @noinline function assign!(to::Any, source::Any)::Nothing
    loop = Loop(pool_of(to)::Pool, dims_of(to)::Vector{Int})
    try
        target, value = target_of(loop, to)::Load, lower(loop, source)::Node
        if has_race(loop, target, value)
            push!(loop.temporaries, DeviceArray{target.type}(loop.pool, undef, size(to)))
            spare = target_of(loop, last(loop.temporaries))::Load
            store!(loop, spare, value)
            value = spare
        end
        store!(loop, target, as_seen_by(to, value))
    finally
        finish!(loop)
    end
end

Base.@nospecializeinfer function copy_by_kernel!(
    to::Any, to_shift::Int, from::Any, from_shift::Int, count::Int
)::Nothing
    to_dims, from_dims = dims_of(to)::Vector{Int}, dims_of(from)::Vector{Int}
    # A loop of a wrapper's own shape spares it a division for each element.
    dims = to isa DeviceArray ? from_dims : to_dims
    loop = Loop(pool_of(to)::Pool, count == prod(dims) ? dims : [count])
    indices = coordinates(loop, loop.dims)
    indices_in(dims::Vector{Int}, shift::Int) =
        dims == loop.dims ? indices : Node[plus(linear_index(loop, indices, loop.dims), fixed(loop, shift))]
    try
        value = element(loop, from, indices_in(from_dims, from_shift))
        store!(loop, locate(loop, to, indices_in(to_dims, to_shift)), as_seen_by(to, value))
    finally
        finish!(loop)
    end
end

# It throws if the elements cannot be computed on the device.
Base.@nospecializeinfer function translated_type(lazy::Any, pool::Pool, dims::Vector{Int})::Type
    loop = Loop(pool, dims)
    try
        tree = lower(loop, lazy)
        return Translation.type_of(Walk(loop, collect(eachindex(dims)), Node[tree]), tree)
    finally
        finish!(loop)
    end
end

@specialize

# The pool of the first operand that has one.
pool_among(::Any) = nothing
pool_among(array::AnyDeviceArray) = pool_of(array)
pool_among(lazy::Broadcasted) = pool_among_all(lazy.args...)
pool_among_all() = nothing
pool_among_all(first::Any, rest::Any...) = @something pool_among(first) Some(pool_among_all(rest...))

# Inference's answer, unless that is no type for the device: the branches of an `ifelse` are promoted there.
function result_type(lazy::Broadcasted)::Type
    type = Broadcast.combine_eltypes(lazy.f, lazy.args)
    isbitstype(type) && sizeof(type) > 0 && return type
    return translated_type(lazy, pool_among(lazy), dims_of(lazy))
end

function Base.similar(lazy::Broadcasted{DeviceStyle}, ::Type{T}, dims::Tuple) where {T}
    return DeviceArray{T}(pool_among(lazy), undef, map(length, dims))
end

function evaluate(lazy::Broadcasted, pool::Pool, ::Type{T}) where {T}
    result = DeviceArray{T}(pool, undef, size(lazy))
    assign!(result, lazy)
    return result
end

function Base.copy(lazy::Broadcasted{DeviceStyle})
    result = evaluate(lazy, pool_among(lazy), result_type(lazy))
    return ndims(result) == 0 ? with_temporary(only ∘ Array, result) : result
end

# Base would go by the style of the right side alone.
function Broadcast.materialize!(::DeviceStyle, to::Any, lazy::Broadcasted)
    isempty(lazy.args) && refuse_function(lazy.f, Type[])
    Broadcast.check_broadcast_axes(axes(to), lazy)
    return copyto!(to, Broadcasted{DeviceStyle}(lazy.f, lazy.args, axes(to)))
end

function Base.copyto!(to::AbstractArray, lazy::Broadcasted{DeviceStyle})
    axes(to) == axes(lazy) || throw(DimensionMismatch("cannot assign a size of $(size(lazy)) to $(size(to))"))
    source = lazy.f === identity && length(lazy.args) == 1 ? lazy.args[1] : lazy
    if source isa Union{Number,Ref}
        fill!(to, source[])
    elseif source isa AbstractArray && axes(source) == axes(to)
        copyto!(to, source)
    elseif to isa AnyDeviceArray
        assign!(to, source)
    else
        with_temporary(Base.Fix1(copyto!, to), evaluate(lazy, pool_among(lazy), result_type(lazy)))
    end
    return to
end

# ---- Functions that stand for a broadcast of others ----

Broadcast.broadcasted(::DeviceStyle, f::Base.Fix1, x::Any) = broadcasted(f.f, Ref(f.x), x)
Broadcast.broadcasted(::DeviceStyle, f::Base.Fix2, x::Any) = broadcasted(f.f, x, Ref(f.x))
Broadcast.broadcasted(::DeviceStyle, f::ComposedFunction, xs::Any...) =
    broadcasted(f.outer, broadcasted(f.inner, xs...))

# Base would wrap the right side of `.&&` and `.||` in a closure.
for (Lazy, eager) in ((Broadcast.AndAnd, &), (Broadcast.OrOr, |))
    @eval Broadcast.broadcasted(::$Lazy, a::Any, b::Broadcasted{DeviceStyle}) = broadcasted($eager, a, b)
    @eval Broadcast.broadcasted(::DeviceStyle, ::$Lazy, a::Any, b::Any) = broadcasted($eager, a, b)
end

function check_same_size(first::AbstractArray, rest::AbstractArray...)::Nothing
    agrees(other::AbstractArray) =
        all(i -> size(other, i) == size(first, i), 1:max(ndims(first), ndims(other)))
    all(agrees, rest) && return nothing
    throw(DimensionMismatch("the arrays need one size, not $(join(map(size, (first, rest...)), " and "))"))
end

function Base.map(f::Any, first::NoRow, rest::AbstractArray...)
    check_same_size(first, rest...)
    lazy = Broadcast.instantiate(broadcasted(f, first, rest...))
    return evaluate(lazy, pool_of(first), result_type(lazy))
end

function Base.map!(f::Any, to::AnyDeviceArray, first::AbstractArray, rest::AbstractArray...)
    check_same_size(to, first, rest...)
    return broadcast!(f, to, first, rest...)
end
