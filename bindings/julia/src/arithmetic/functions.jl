# The functions that run on the device, with Julia's meaning. Base's inference gives each result's type.

const FOLDED = Any[+, *, min, max, &, |, xor]
const WRAPPING = Any[+, -, *, &, |, xor, fma]
const DIVIDING = Any[div, rem, mod, fld, cld]
const COMPARING = Any[==, !=, <, <=, >, >=]
const ROUNDING = Any[floor, ceil, trunc, round]
const SHIFTING = Any[<<, >>, >>>]

function is_among(f::Any, functions::Vector{Any})::Bool
    for other in functions
        other === f && return true
    end
    return false
end

# `typemin ÷ -1` traps on a processor, as a zero divisor does.
function safe_divisor!(program::Program, f::Function, a::Term, b::Term)::Term
    x, y = a.name, b.name
    traps = a.type <: Signed ? "!$y || ($y == -1 && $x < -$(literal(typemax(a.type)).name))" : "!$y"
    fail_if!(program, f === rem || f === mod ? "!$y" : traps, DivideError())
    return define!(program, b.type, "$traps ? 1 : $y")
end

function by_formula!(program::Program, f::Any, terms::Vector{Term}, result::Type)::Union{Term,Nothing}
    type = Union{}
    for term in terms
        type = promote_type(type, term.type)
    end
    # Integers are computed as the float that comes of them, and `Bool`s as the integer.
    if real(result) <: AbstractFloat || real(type) == Bool
        type = promote_type(type, real(result))
    end
    formula = is_numeric(type) ? formula_for(f, length(terms), type) : nothing
    formula === nothing && return nothing
    operands = converted!(program, type, terms, !is_among(f, WRAPPING))
    if type <: Integer && is_among(f, DIVIDING)
        operands[2] = safe_divisor!(program, f, operands...)
    end
    return result!(program, result, filled(formula, type, operands))
end

function integer_power!(program::Program, base::Term, exponent::Term, result::Type)::Term
    x, n, type = convert!(program, result, base), exponent.name, c_type(result)
    if result <: AbstractFloat # The exponent's parity may be lost in its conversion.
        sign = "(signbit($(x.name)) && $n & 1 ? -1 : 1)"
        return result!(program, result, "$sign * pow(fabs($(x.name)), ($type)$n)")
    elseif real(result) <: Integer
        error = DomainError(Text("an exponent on the device"), "Cannot raise an integer to a negative power.")
        fail_if!(program, result <: Integer ? "$n < 0 && abs($(x.name)) != 1" : "$n < 0", error)
    else
        x = define!(program, result, "$n < 0 ? $(apply!(program, inv, x).name) : $(x.name)")
    end
    unit, product = convert!(program, result, literal(true)), formula_for(*, 2, result)
    total, square = Term("total$(length(program.lines))", result), Term("square", result)
    push!(program.lines, """
        $type $(total.name) = $(unit.name);
        {
            $type square = $(x.name);
            for (ulong rest = abs($n); rest; rest >>= 1) {
                if (rest & 1) $(total.name) = $(filled(product, result, [total, square]));
                square = $(filled(product, result, [square, square]));
            }
        }""")
    return total
end

function literal_power!(program::Program, base::Term, exponent::Int)::Term
    exponent < 0 && return literal_power!(program, apply!(program, inv, base), -exponent)
    exponent == 0 && return apply!(program, one, base)
    exponent == 1 && return base
    exponent <= 3 && return apply!(program, *, literal_power!(program, base, exponent - 1), base)
    return apply!(program, ^, base, literal(exponent))
end

# A negative count shifts the other way, and a large one shifts all bits out.
function shift!(program::Program, f::Function, value::Term, count::Term, result::Type)::Term
    x, n, bits = convert!(program, result, value).name, "abs($(count.name))", 8 * sizeof(result)
    left = "$n >= $bits ? 0 : (ulong)$x << $n"
    right = if f === (>>>) || result <: Unsigned
        "$n >= $bits ? 0 : ($(c_type(unsigned(result))))$x >> $n"
    else
        "$x >> ($n >= $bits ? $(bits - 1) : $n)"
    end
    return result!(program, result, "$(count.name) $(f === (<<) ? ">=" : "<") 0 ? ($left) : ($right)")
end

# The real operand has no imaginary zero, which would spoil infinities and the signs of zeros.
function mixed_arithmetic!(program::Program, f::Function, a::Term, b::Term, result::Type)::Term
    z, x = a.type <: Complex ? (a, b) : (b, a)
    y = imaginary_part(z)
    if f === (*) || f === (/)
        y = apply!(program, f, y, x)
    elseif f === (-) && b.type <: Complex
        y = apply!(program, -, convert!(program, real(result), y, false))
    end
    return apply!(program, result, apply!(program, f, real_part(a), real_part(b)), y)
end

# Functions that convert, take a type, or leave a number's parts as they are.
function by_conversion!(program::Program, f::Any, terms::Vector{Term}, result::Type)::Union{Term,Nothing}
    a, b = first(terms), last(terms)
    if length(terms) == 1
        f === imag && return imaginary_part(a)
        f === real && return real_part(a)
        (f === zero || f === one) && return convert!(program, result, literal(f === one))
        keeps_value = f isa Type || is_among(f, Any[+, *, float, complex, transpose, min, max]) ||
            is_among(f, Any[conj, adjoint]) && a.type <: Real
        keeps_value && return convert!(program, result, a)
    elseif length(terms) == 2
        (f === convert || f === oftype) && return convert!(program, result, b)
        if is_among(f, ROUNDING) && a.constant isa Type
            return convert!(program, result, apply!(program, f, b))
        elseif (f === rem || f === mod) && b.constant isa Type
            return convert!(program, result, result == Bool ? apply!(program, isodd, a) : a, false)
        elseif f === complex || f isa Type{<:Complex}
            x, y = converted!(program, real(result), terms, true)
            return define!(program, result, "($(c_type(result)))($(x.name), $(y.name))")
        end
    end
    return nothing
end

# Operands that Julia does not simply promote.
function by_special_case!(program::Program, f::Any, terms::Vector{Term}, result::Type)::Union{Term,Nothing}
    a, b = first(terms), last(terms)
    f === adjoint && return apply!(program, conj, a)
    f === (~) && result == Bool && return apply!(program, !, a)
    length(terms) == 2 || return nothing
    is_mixed = (a.type <: Complex) != (b.type <: Complex)
    if is_among(f, Any[==, !=, isequal]) && (a.type <: Complex || b.type <: Complex)
        reals = apply!(program, f, real_part(a), real_part(b))
        imaginaries = apply!(program, f, imaginary_part(a), imaginary_part(b))
        return apply!(program, f === (!=) ? (|) : (&), reals, imaginaries)
    elseif is_among(f, COMPARING)
        return compare!(program, f, a, b)
    elseif is_among(f, SHIFTING)
        return shift!(program, f, a, b, result)
    elseif f === (^) && b.type <: Integer
        return integer_power!(program, a, b, result)
    elseif f === (*) && result <: AbstractFloat && (a.type == Bool || b.type == Bool) # `false * NaN` is 0.
        mask, x = (a.type == Bool ? a : b).name, convert!(program, result, a.type == Bool ? b : a).name
        return define!(program, result, "$mask ? $x : copysign(($(c_type(result)))0, $x)")
    elseif is_mixed && (is_among(f, Any[+, -, *]) || f === (/) && a.type <: Complex)
        return mixed_arithmetic!(program, f, a, b, result)
    end
    return nothing
end

function inferred_type(f::Any, types::Vector{Type})::Type
    for type in types
        is_numeric(type) || type <: Union{Irrational,Rational{Int},Type} || return Union{}
    end
    return f isa Type && !(f <: Number) ? Union{} : Base.promote_op(f, types...)
end

# Writes `f(operands...)` into the program.
function apply!(program::Program, f::Any, operands::Term...)::Term
    terms = Term[operands...]
    types = Type[term.type for term in terms]
    isempty(terms) && refuse_function(f, types)
    f === identity && return only(terms)
    f === Base.literal_pow && return literal_power!(program, terms[2], Int(types[3].parameters[1]))
    if length(terms) > 2 && is_among(f, FOLDED)
        return apply!(program, f, apply!(program, f, terms[1], terms[2]), terms[3:end]...)
    elseif f === ifelse && length(terms) == 3 && types[1] == Bool
        yes, no = converted!(program, promote_type(types[2], types[3]), terms[2:3], true)
        return define!(program, yes.type, "$(terms[1].name) ? $(yes.name) : $(no.name)")
    end
    result = inferred_type(f, types)
    is_numeric(result) || refuse_function(f, types)
    term = by_conversion!(program, f, terms, result)
    term === nothing || return term
    (types[1] <: Type || types[end] <: Type) && refuse_function(f, types)
    return @something by_special_case!(program, f, terms, result) by_formula!(program, f, terms, result) begin
        derivation = @something entry_of(DERIVATIONS, f, length(terms)) refuse_function(f, types)
        convert!(program, result, derivation((g, others...) -> apply!(program, g, others...), terms...))
    end
end
