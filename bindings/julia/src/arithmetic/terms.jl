# OpenCL C for values of Julia's types. Each step of an expression is a constant of its own, so that a
# formula may name an operand twice. A `Float16` is held as a `float`, and rounded after each step.

struct Term
    name::String
    type::Type
    constant::Any # This is the value of a `Constant`, which has no name.
end

Term(name::String, type::Type) = Term(name, type, nothing)

# The source of one kernel, as it is being written.
struct Program
    parameters::Vector{String}
    lines::Vector{String}
    loads::Vector{Load}
    addresses::Dict{Int,String} # These are by position in `loads`.
    failures::Vector{Exception} # The kernel reports one of these by its position.
end

Program() = Program(String[], String[], Load[], Dict{Int,String}(), Exception[])

const C_NAMES = IdDict{Any,String}(Bool => "uchar", Rational{Int} => "long2")
for (name, type) in C_SCALARS
    C_NAMES[type] = type == Float16 ? "float" : name
end

# Anything but a number is only moved, as words of the alignment that the library keeps for it.
function c_type(type::Type)::String
    haskey(C_NAMES, type) && return C_NAMES[type]
    is_numeric(type) && return C_NAMES[real(type)] * "2"
    scalar = scalar_code(element_code(type))
    bytes = scalar == Lib.RECORD ? 1 : Int(Lib.type_size(scalar))
    word = ("uchar", "ushort", "uint", "ulong")[trailing_zeros(bytes) + 1]
    return "record_$(element_bytes(type) ÷ bytes)_$word"
end

# The definitions that the text needs before it.
function preamble(text::String)::String
    lines = ["#pragma OPENCL FP_CONTRACT OFF"]
    occursin("double", text) && push!(lines, "#pragma OPENCL EXTENSION cl_khr_fp64 : enable")
    for found in eachmatch(r"record_(\d+)_(\w+)", text)
        line = "typedef struct { $(found[2]) words[$(found[1])]; } $(found.match);"
        line in lines || push!(lines, line)
    end
    for type in ("float", "double")
        occursin("half_of_$type", text) && push!(lines, """
            static float half_of_$type($type value) {
                ushort bits;
                vstore_half(value, 0, (half *)&bits);
                return vload_half(0, (const half *)&bits);
            }""")
    end
    return join(lines, "\n") * "\n"
end

function parameter!(program::Program, type::String)::String
    name = "p$(length(program.parameters) + 1)"
    push!(program.parameters, "$type $name")
    return name
end

function define!(program::Program, type::Type, text::String)::Term
    name = "v$(length(program.lines) + 1)"
    push!(program.lines, "const $(c_type(type)) $name = $text;")
    return Term(name, type)
end

# Defines the result of a computation, which may be wider than its type.
function result!(program::Program, type::Type, text::String)::Term
    type == Bool && return define!(program, type, "($text) != 0")
    return define!(program, type, type == Float16 ? "half_of_float($text)" : text)
end

function fail_if!(program::Program, condition::String, error::Exception)::Nothing
    push!(program.failures, error)
    push!(program.lines, "if ($condition) *failure = $(length(program.failures));")
    return nothing
end

literal(value::Float64)::Term = Term("as_double($(reinterpret(UInt64, value))UL)", Float64)
literal(value::Real)::Term = Term("as_float($(reinterpret(UInt32, Float32(value)))U)", typeof(value))
literal(value::Integer)::Term = Term("(($(c_type(typeof(value))))$(Int(value))L)", typeof(value))

real_part(term::Term)::Term = term.type <: Complex ? Term("$(term.name).x", real(term.type)) : term

function imaginary_part(term::Term)::Term
    term.type <: Complex && return Term("$(term.name).y", real(term.type))
    return literal(is_numeric(term.type) ? zero(term.type) : false)
end

# ---- Converting ----

holds_all_of(wide::Type, narrow::Type)::Bool =
    narrow <: Integer && typemin(wide) <= typemin(narrow) && typemax(narrow) <= typemax(wide)

# As `convert`; or without `is_checked`, for integers, as `%`.
function convert!(program::Program, type::Type, term::Term, is_checked::Bool=true)::Term
    (; name), from = term, term.type
    from == type && return term
    is_exact = from <: Union{Irrational,Rational{Int}} && is_numeric(type) && real(type) <: AbstractFloat
    is_numeric(type) && is_numeric(from) || is_exact || refuse_function(convert, Type[Type{type}, from])
    inexact = InexactError(:convert, type, Text("$from on the device"))
    if type <: Complex
        x, y = converted!(program, real(type), [real_part(term), imaginary_part(term)], is_checked)
        return define!(program, type, "($(c_type(type)))($(x.name), $(y.name))")
    elseif from <: Complex
        fail_if!(program, "$name.y != 0", inexact)
        return convert!(program, type, real_part(term), is_checked)
    elseif from <: Irrational
        return literal(type(term.constant))
    elseif from <: Rational
        return result!(program, type, "($(c_type(type)))$name.x / ($(c_type(type)))$name.y")
    elseif type == Float16 && from == Float64
        return define!(program, type, "half_of_double($name)")
    end
    cast = from <: AbstractFloat && type <: Integer ? "convert_$(c_type(type))_sat" : "($(c_type(type)))"
    converted = result!(program, type, type == Bool ? name : "$cast($name)")
    if is_checked && type <: Integer && !holds_all_of(type, from)
        fail_if!(program, compare!(program, !=, converted, term).name, inexact)
    end
    return converted
end

function converted!(program::Program, type::Type, terms::Vector{Term}, is_checked::Bool)::Vector{Term}
    results = Term[]
    for term in terms
        push!(results, convert!(program, type, term, is_checked))
    end
    return results
end

# ---- Comparing ----

three_way(a::String, b::String)::String = "($a > $b) - ($a < $b)"

# A number with the sign of `a - b`, or NaN, for types of which neither holds all values of the other.
function order!(program::Program, a::Term, b::Term)::Term
    if a.type <: Irrational || b.type <: AbstractFloat || (b.type <: Signed && a.type <: Unsigned)
        return define!(program, Float32, "-" * order!(program, b, a).name)
    end
    x, y = a.name, b.name
    text = if b.type <: Irrational
        type = float(a.type)
        x = convert!(program, type, a).name
        "isnan($x) ? NAN : $x <= $(literal(type(b.constant, RoundDown)).name) ? -1 : 1"
    elseif a.type <: AbstractFloat
        rounded, beyond = "($(c_type(a.type)))$y", literal(Float32(typemax(b.type) + 1.0)).name
        exact = three_way("($(c_type(b.type)))$x", y)
        "isnan($x) ? NAN : $x != $rounded ? $(three_way(x, rounded)) : $x >= $beyond ? 1 : $exact"
    else
        "$x < 0 ? -1 : $(three_way("(ulong)$x", "(ulong)$y"))"
    end
    return define!(program, Float32, text)
end

# Julia compares real numbers of different types exactly, where C would convert one of them.
function compare!(program::Program, operator::Function, a::Term, b::Term)::Term
    both(kind::Type) = a.type <: kind && b.type <: kind
    both(Union{Scalar,Irrational}) && !both(Irrational) || refuse_function(operator, Type[a.type, b.type])
    is_plain = both(AbstractFloat) || both(Signed) || both(Union{Unsigned,Bool})
    x, y = is_plain ? (a.name, b.name) : (order!(program, a, b).name, "0")
    return define!(program, Bool, "$x $(nameof(operator)) $y")
end
