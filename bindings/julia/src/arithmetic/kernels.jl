# From trees to launches. One walk of the trees collects a launch's arguments and a signature, which holds
# all that the source depends on. Only for a new signature does `Translation` write the source, in a second
# walk that must meet the parameters in the same order.

# ---- The arguments ----

const Room = NTuple{2,UInt64}

struct Invocation
    signature::Vector{UInt}
    arguments::Vector{Lib.Arg}
    loads::Vector{Load}
    values::Vector{Room} # The value arguments are pointed here at the launch, when it no longer moves.
end

function Invocation(kind::Symbol)
    with_room(::Type{T}) where {T} = empty!(Vector{T}(undef, 16))
    return Invocation(push!(with_room(UInt), objectid(kind)), with_room(Lib.Arg), Load[], with_room(Room))
end

function pass!(invocation::Invocation, value::T)::Nothing where {T<:Union{Numeric,NTuple{2,Int}}}
    values = push!(invocation.values, (0, 0))
    GC.@preserve values unsafe_store!(Ptr{T}(pointer(values, length(values))), value)
    push!(invocation.arguments, Lib.Arg(; kind=Lib.ARG_VALUE, type=element_code(T)))
    return nothing
end

pass!(invocation::Invocation, value::Float16)::Nothing = pass!(invocation, Float32(value))
pass!(invocation::Invocation, value::Rational{Int})::Nothing = pass!(invocation, (value.num, value.den))

function pass_walk!(invocation::Invocation, walk::Walk)::Nothing
    push!(invocation.signature, length(walk.axes))
    return foreach(axis -> pass!(invocation, walk.counts[axis]), 1:(length(walk.axes) - 1))
end

function pass_tree!(invocation::Invocation, walk::Walk, @nospecialize(node::Node))::Nothing
    (; signature) = invocation
    if node isa Affine
        push!(signature, 1, has_unit_stride(node, walk) + 2 * (node.offset != 0))
        node.offset == 0 || pass!(invocation, node.offset)
        for axis in passed_axes(node, walk)
            pass!(invocation, node.strides[walk.axes[axis]])
        end
    elseif node isa Input
        push!(signature, 3, objectid(typeof(node.value)))
        pass!(invocation, node.value)
    elseif node isa Constant
        push!(signature, 4, objectid(node.value))
    elseif node isa Load
        earlier = repeated_load!(invocation.loads, node)
        push!(signature, 5, earlier == 0 ? objectid(node.type) : earlier)
        earlier == 0 || return nothing
        # A parent and an offset need no sub-buffer, and no copy of a view that is not aligned.
        push!(invocation.arguments, Lib.Arg(; kind=Lib.ARG_PARENT, flags=Lib.RANGED, node.handle))
        pass!(invocation, node.offset_bytes)
        pass_tree!(invocation, walk, node.index)
    elseif node isa Call
        push!(signature, 6 + length(node.arguments), objectid(node.f))
        for argument in node.arguments
            pass_tree!(invocation, walk, argument)
        end
    end
    return nothing
end

# ---- Building and launching ----

struct Generated
    kernel::Kernel
    failures::Vector{Exception}
end

function build_generated(pool::Pool, name::String, source::String)::Kernel
    occursin("double", source) && !pool.device.has_double && throw(UnsupportedError(
        "$(pool.device.name) has no Float64 arithmetic; write numbers as Float32, such as `2f0`",
        Lib.ERROR_UNSUPPORTED, 0, nothing,
    ))
    try
        return Kernel(pool, source, name; options="-w -cl-fp32-correctly-rounded-divide-sqrt")
    catch error
        error isa CLPoolError || rethrow()
        return Kernel(pool, source, name; options="-w") # Not every device can round those correctly.
    end
end

find_generated(pool::Pool, invocation::Invocation)::Union{Generated,Nothing} =
    @lock pool.generating get(pool.generated, invocation.signature, nothing)

function generate!(pool::Pool, invocation::Invocation, source::Translation.Source)::Generated
    made = Generated(build_generated(pool, source.name, source.text), source.failures)
    @lock pool.generating pool.generated[invocation.signature] = made
    return made
end

# They are no leaks, and the library still has their programs.
forget_generated!(pool::Pool)::Nothing = (@lock pool.generating empty!(pool.generated); nothing)

# It waits only if the kernel writes `output` on the host, or can fail. The caller keeps the trees alive.
function launch_generated(
    (; kernel, failures)::Generated, invocation::Invocation, items::Int, group::Int,
    @nospecialize(output::Union{Vector,Nothing}),
)::Nothing
    (; arguments, values), slot = invocation, 0
    failure = isempty(failures) ? nothing : Int32[0]
    failure === nothing || push!(arguments, argument_record(InOut(failure)))
    for (position, argument) in enumerate(arguments)
        argument.kind == Lib.ARG_VALUE || continue
        arguments[position] = Lib.Arg(; argument.kind, argument.type, data=pointer(values, slot += 1))
    end
    range = work_range(items, group, nothing, true)
    launch(options::Lib.Submit, op::Into, record::ErrorRecord) =
        Lib.launch(kernel, range, arguments, length(arguments), sizeof(Lib.Arg), options, op, record)
    GC.@preserve values if failure === output === nothing
        discard(submit(launch, kernel.pool, nothing, (), "", ()))
    else
        wait(submit(launch, kernel.pool, nothing, (Any[failure, output],), "", ()))
    end
    failure === nothing || failure[1] == 0 || throw(failures[failure[1]])
    return nothing
end
