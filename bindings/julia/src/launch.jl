# Launching. The arguments' types decide all that is done with them, so the generated functions here
# unroll to straight code that keeps everything but the `Operation` on the stack.

const WorkSize = Union{Integer,Tuple{Vararg{Integer}}}

"""
    launch(kernel, arguments...; global_size, local_size, global_offset, round_up, label, after) -> Operation
    kernel(arguments...; the same)

Check the arguments against the [`Kernel`](@ref)'s signature, submit it and return. It runs after
earlier work on the same memory, and may overlap with any other. `fetch` gives the arrays marked
[`Out`](@ref) or [`InOut`](@ref): `nothing`, the one, or a tuple.

| Argument | Parameter |
|:--|:--|
| [`DeviceArray`](@ref), or a contiguous view of one | a `global` or `constant` pointer |
| `Array`, or a contiguous view of one | the same; copied before `launch` returns, and not written back |
| `Lent(array)`, `Out(array)`, `InOut(array)` | the same; used in place and kept from the collector |
| [`StagingArray`](@ref), marked or not | the same; always used in place |
| a number, or a tuple of them | a scalar or a vector; converted as by `convert` |
| an isbits struct | a struct of that size |
| [`LocalMemory`](@ref), `nothing` | a `local` pointer, a null pointer |
| [`Image`](@ref), [`Sampler`](@ref) | an image, a sampler |

The sizes are integers, or tuples of up to three; `local_size` is chosen for you if left out. With
`round_up=true` each global size is raised to a multiple of the local size, so the kernel must check its
index. `label` names the work in traces and leak reports.

`after` is an [`Operation`](@ref) or a `cl_event` to wait for, or a list of them. That wait is the device's,
but the task's for another pool's operation that has a different context or writes a host array.

At the pool's limits of work in flight, or if earlier work has yet to write a copied array, the task
sleeps until the launch can be accepted.
"""
launch(::Kernel, ::Vararg{Any,N}) where {N} = throw(UndefKeywordError(:global_size))
(::Kernel)(::Vararg{Any,N}) where {N} = throw(UndefKeywordError(:global_size))

# What keyword syntax would generate splats the arguments, which boxes them when there are over 32.
function Core.kwcall(
    keywords::NamedTuple, ::typeof(launch), kernel::Kernel, arguments::Vararg{Any,N}
) where {N}
    return launch_tuple(kernel, arguments; keywords...)
end

function Core.kwcall(keywords::NamedTuple, kernel::Kernel, arguments::Vararg{Any,N}) where {N}
    return launch_tuple(kernel, arguments; keywords...)
end

@inline function launch_tuple(
    kernel::Kernel,
    arguments::Tuple;
    global_size::WorkSize,
    local_size::Union{WorkSize,Nothing}=nothing,
    global_offset::Union{WorkSize,Nothing}=nothing,
    round_up::Bool=false,
    label::AbstractString="",
    after::Events=(),
)
    range = work_range(global_size, local_size, global_offset, round_up)
    outputs, lent, passed = outputs_of(arguments), lent_roots(arguments), with_handles(arguments)
    bytes = host_bytes(arguments)
    kernel.pool.may_spill && bytes > 0 && collect_before_spilling(kernel.pool, bytes)
    op = submit(kernel.pool, outputs, lent, label, after) do options, into, record
        status = call_launch(kernel, range, passed, options, into, record)
        status == Lib.ERROR_TYPE && refuse_argument(typeof(arguments), record)
        status
    end
    end_launch(kernel, arguments, passed)
    return op
end

@noinline function refuse_argument(@nospecialize(types::Type{<:Tuple}), record::ErrorRecord)
    (; message, status, cl_code, argument) = exception_from(record)
    argument === nothing || (message = naming_argument(message, fieldtype(types, argument)))
    throw(ElementTypeError(message, status, cl_code, argument))
end

@noinline function check_dropped_result(kernel::Kernel, position::Int)::Nothing
    parameter = kernel.parameters[position]
    parameter.is_writable && !kernel.has_warned[position] || return nothing
    kernel.has_warned[position] = true
    message = "kernel $(kernel.name) may write argument $position ($(parameter.name)), but what it writes " *
        "to a plain host array is dropped. Pass `Out(array)` or `InOut(array)` to keep it, or else " *
        "`In(array)`, or declare the parameter `const`."
    # The identity also covers a kernel that is built again.
    @warn message _id = Symbol(kernel.name, :/, position) maxlog = 1
    return nothing
end

@inline function triple(what::String, sizes::WorkSize, dimensions::Int)::Lib.Triple
    length(sizes) == dimensions || refuse_dimensions(what, length(sizes), "those of `global_size`")
    return ntuple(axis -> axis <= length(sizes) ? natural(what, sizes[axis]) : UInt64(0), Val(3))
end

triple(::String, ::Nothing, ::Int)::Lib.Triple = (0, 0, 0)

@noinline function refuse_dimensions(what::String, count::Int, wanted::String)
    throw(ArgumentError("$what has $count dimensions, not $wanted"))
end

@inline function work_range(
    global_size::WorkSize, local_size::Union{WorkSize,Nothing}, offset::Union{WorkSize,Nothing},
    round_up::Bool,
)::Lib.Range
    dimensions = length(global_size)
    1 <= dimensions <= 3 || refuse_dimensions("`global_size`", dimensions, "1 to 3")
    return Lib.Range(
        sizeof(Lib.Range), dimensions, triple("`global_size`", global_size, dimensions),
        triple("`local_size`", local_size, dimensions), triple("`global_offset`", offset, dimensions),
        round_up ? Lib.ROUND_UP : 0, 0,
    )
end

positions(wanted::Function, types::Type{<:Tuple})::Vector{Int} =
    [i for i in 1:fieldcount(types) if wanted(fieldtype(types, i))]

@generated function outputs_of(arguments::Tuple)
    arrays = [:(arguments[$i].array) for i in positions(is_output, arguments)]
    return isempty(arrays) ? :nothing : length(arrays) == 1 ? only(arrays) : :(($(arrays...),))
end

@generated function lent_roots(arguments::Tuple)
    roots = map(positions(is_lent, arguments)) do i
        :($(is_output(fieldtype(arguments, i)) ? destination_roots : roots_of)(arguments[$i].array)...)
    end
    return :(($(roots...),))
end

@generated function host_bytes(arguments::Tuple)
    arrays = [:(unmarked(arguments[$i])) for i in positions(is_on_host, arguments)]
    return foldl((sum, x) -> :($sum + length($x) * element_bytes(eltype($x))), arrays; init=0)
end

@generated function with_handles(arguments::Tuple)
    views = positions(is_view, arguments)
    passed = [i in views ? :(with_handle(arguments[$i])) : :(arguments[$i]) for i in 1:fieldcount(arguments)]
    return isempty(views) ? :arguments : :(($(passed...),))
end

@generated function end_launch(kernel::Kernel, arguments::Tuple, passed::Tuple)
    return quote
        $((:(free!(unmarked(passed[$i]))) for i in positions(is_view, arguments))...)
        $((:(check_dropped_result(kernel, $i)) for i in positions(is_plain_host, arguments))...)
        return nothing
    end
end

@generated function call_launch(
    kernel::Kernel, range::Lib.Range, arguments::Tuple, options::Lib.Submit, op::Into, record::ErrorRecord
)
    count = fieldcount(arguments)
    values, numbers = positions(is_value, arguments), positions(is_number, arguments)
    value_layout = Tuple{(fieldtype(arguments, i) for i in values)...}
    number_layout = Tuple{(room_for(fieldtype(arguments, i)) for i in numbers)...}
    records = Any[:(argument_record(arguments[$i])) for i in 1:count]
    for (slot, i) in enumerate(values)
        address = :(pointer_from_objref(values) + $(fieldoffset(value_layout, slot)))
        records[i] = :(value_record(arguments[$i], $address))
    end
    for (slot, i) in enumerate(numbers)
        room = :(pointer_from_objref(rooms) + $(fieldoffset(number_layout, slot)))
        records[i] = :(number_record(kernel, $i, arguments[$i], $room))
    end
    return quote
        values, rooms = Ref{$value_layout}(($((:(arguments[$i]) for i in values)...),)), Ref{$number_layout}()
        GC.@preserve arguments values rooms begin
            records = Ref{NTuple{$count,Lib.Arg}}(($(records...),))
            GC.@preserve records Lib.launch(
                kernel, range, pointer_from_objref(records), $count, sizeof(Lib.Arg), options, op, record
            )
        end
    end
end
