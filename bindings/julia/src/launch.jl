# Launching. The arguments' types decide all that is done with them, so the generated functions here
# unroll to straight code that keeps everything but the `Operation` on the stack.

const WorkSize = Union{Integer,Tuple{Vararg{Integer}}}

"""
    launch(kernel, arguments...; global_size, local_size, global_offset, label, after) -> Operation

Check the arguments against the [`Kernel`](@ref)'s signature, submit it and return. It runs after
earlier work on the same memory, and may overlap with any other. `fetch` gives the arrays marked
[`Out`](@ref) or [`InOut`](@ref): `nothing`, the one, or a tuple.

| Argument | Parameter |
|:--|:--|
| [`DeviceArray`](@ref) | a `global` or `constant` pointer |
| `Array`, or a contiguous view of one | the same; copied before `launch` returns, and not written back |
| `Lent(array)`, `Out(array)`, `InOut(array)` | the same; used in place and kept from the collector |
| [`StagingArray`](@ref), marked or not | the same; always used in place |
| a number, tuple or isbits struct | a value of exactly that type: `2f0` for `float`, `Int32(2)` for `int` |
| [`LocalMemory`](@ref), `nothing` | a `local` pointer, a null pointer |
| [`Image`](@ref), [`Sampler`](@ref) | an image, a sampler |

The sizes are integers, or tuples of up to three; `local_size` is chosen for you if left out. `label`
names the work in traces and leak reports. `after` holds `cl_event`s of other OpenCL code to wait for.

At the pool's limits of work in flight, or if earlier work has yet to write a copied array, the task
sleeps until the launch can be accepted.
"""
launch(::Kernel, ::Vararg{Any,N}) where {N} = throw(UndefKeywordError(:global_size))

# What keyword syntax would generate splats the arguments, which boxes them when there are over 32.
function Core.kwcall(
    keywords::NamedTuple, ::typeof(launch), kernel::Kernel, arguments::Vararg{Any,N}
) where {N}
    return launch_tuple(kernel, arguments; keywords...)
end

@inline function launch_tuple(
    kernel::Kernel,
    arguments::Tuple;
    global_size::WorkSize,
    local_size::Union{WorkSize,Nothing}=nothing,
    global_offset::Union{WorkSize,Nothing}=nothing,
    label::AbstractString="",
    after::Events=(),
)
    range = work_range(global_size, local_size, global_offset)
    outputs, lent = outputs_of(arguments), lent_roots(arguments)
    return submit(kernel.pool, outputs, lent, label, after) do options, op, record
        call_launch(kernel, range, arguments, options, op, record)
    end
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
    global_size::WorkSize, local_size::Union{WorkSize,Nothing}, offset::Union{WorkSize,Nothing}
)::Lib.Range
    dimensions = length(global_size)
    1 <= dimensions <= 3 || refuse_dimensions("`global_size`", dimensions, "1 to 3")
    return Lib.Range(
        sizeof(Lib.Range), dimensions, triple("`global_size`", global_size, dimensions),
        triple("`local_size`", local_size, dimensions), triple("`global_offset`", offset, dimensions),
    )
end

positions(wanted::Function, types::Type{<:Tuple})::Vector{Int} =
    [i for i in 1:fieldcount(types) if wanted(fieldtype(types, i))]

@generated function outputs_of(arguments::Tuple)
    arrays = [:(arguments[$i].array) for i in positions(is_output, arguments)]
    return isempty(arrays) ? :nothing : length(arrays) == 1 ? only(arrays) : :(($(arrays...),))
end

@generated function lent_roots(arguments::Tuple)
    return :(($((:(roots_of(arguments[$i].array)...) for i in positions(is_lent, arguments))...),))
end

@generated function call_launch(
    kernel::Kernel, range::Lib.Range, arguments::Tuple, options::Lib.Submit, op::Into, record::ErrorRecord
)
    count = fieldcount(arguments)
    values = positions(is_value, arguments)
    layout = Tuple{(fieldtype(arguments, i) for i in values)...}
    records = map(1:count) do i
        slot = findfirst(==(i), values)
        slot === nothing && return :(argument_record(arguments[$i]))
        return :(value_record(arguments[$i], pointer_from_objref(values) + $(fieldoffset(layout, slot))))
    end
    return quote
        values = Ref{$layout}(($((:(arguments[$i]) for i in values)...),))
        GC.@preserve arguments values begin
            records = Ref{NTuple{$count,Lib.Arg}}(($(records...),))
            GC.@preserve records Lib.launch(
                kernel, range, pointer_from_objref(records), $count, sizeof(Lib.Arg), options, op, record
            )
        end
    end
end
