# Numbers and tuples of them as kernel arguments, converted to their parameter's type. That type is
# known only at run time, so the launch gives each one room on its stack for the widest.

const Convertible = Union{Number,Tuple{Real,Real,Vararg{Real}}}

lanes_of(value::Number) = (value,)
lanes_of(value::Complex) = reim(value)
lanes_of(value::Tuple) = value

function room_for(type::Type)::Type
    lanes = type <: Tuple ? fieldcount(type) + 1 : 2 # Three lanes take the room of four.
    return NTuple{max(lanes, isbitstype(type) ? cld(sizeof(type), 8) : 0),UInt64}
end

scalar_code(type::Lib.ElementType)::Lib.ElementType = type % 256

@eval function store_lane!(room::Ptr{Cvoid}, code::Lib.ElementType, lane::Int, value::Number)::Nothing
    $((:(code == $code && unsafe_store!(Ptr{$type}(room), convert($type, value), lane))
        for (type, code) in SCALAR_CODES if type != Bool)...)
    return nothing
end

# A typedef also takes other fair ways to hold its bytes, such as a `UInt16` for a half.
function is_taken_as_it_is(parameter::Parameter, ::Type{T})::Bool where {T}
    isbitstype(T) && sizeof(T) > 0 && !(T <: Rational) || return false
    given, wanted = element_code(T), parameter.value_type
    given == wanted && return true
    parameter.is_typedef && sizeof(T) == Lib.type_size(wanted) || return false
    return scalar_code(given) == Lib.RECORD || max(scalar_code(given), scalar_code(wanted)) <= Lib.HALF
end

# Returns the type that it stored, or 0 if the value is not to be converted.
function store_converted!(room::Ptr{Cvoid}, parameter::Parameter, value::Convertible)::Lib.ElementType
    wanted = parameter.value_type
    (wanted == 0 || is_taken_as_it_is(parameter, typeof(value))) && return 0
    lanes, code = wanted ÷ 256, scalar_code(wanted)
    if lanes == 0 && value isa Number
        store_lane!(room, code, 1, value)
    elseif lanes == length(lanes_of(value))
        foldl((lane, part) -> (store_lane!(room, code, lane, part); lane + 1), lanes_of(value); init=1)
    else
        return 0
    end
    return wanted
end

@noinline function number_record(kernel::Kernel, position::Int, value::Convertible, room::Ptr{Cvoid})::Lib.Arg
    is_expected = position <= length(kernel.parameters)
    type = is_expected ? store_converted!(room, kernel.parameters[position], value) : Lib.ElementType(0)
    if type == 0
        type = element_code(typeof(value))
        unsafe_store!(Ptr{typeof(value)}(room), value)
    end
    return Lib.Arg(; kind=Lib.ARG_VALUE, type, data=room)
end
