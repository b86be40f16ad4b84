# OpenCL C for the functions that promote their operands, by function and number of operands.
#
# In a formula, A, B and C are the operands, promoted to one type T. U is an unsigned
# type in which integers may overflow.

# It takes functions and their entries in turn, since each type of pair would be compiled for.
function table(items::Any...)::IdDict{Any,Any}
    entries = IdDict{Any,Any}()
    for position in 1:2:length(items)
        entries[getfield(items, position)] = getfield(items, position + 1)
    end
    return entries
end

const FLOAT_FORMULAS = [
    table(
        -, "-A", abs, "fabs(A)", abs2, "A * A", inv, "1 / A", round, "rint(A)", angle, "atan2((T)0, A)",
        sign, "A > 0 ? 1 : A < 0 ? -1 : A", isinteger, "A - trunc(A) == 0",
        deg2rad, "radians(A)", rad2deg, "degrees(A)",
    ),
    table(
        +, "A + B", -, "A - B", *, "A * B", /, "A / B", ^, "pow(A, B)",
        atan, "atan2(A, B)", hypot, "hypot(A, B)", copysign, "copysign(A, B)",
        flipsign, "signbit(B) ? -A : A", rem, "fmod(A, B)", div, "rint((A - fmod(A, B)) / B)",
        mod, "copysign(fmod(A, B) != 0 && (A > 0) != (B > 0) ? fmod(A, B) + B : fmod(A, B), B)",
        min, "isnan(A) || A < B || (A == B && signbit(A)) ? A : B",
        max, "isnan(A) || A > B || (A == B && signbit(B)) ? A : B",
    ),
    table(fma, "fma(A, B, C)", muladd, "A * B + C"),
]

for f in Any[
    sqrt, cbrt, exp, exp2, exp10, expm1, log, log2, log10, log1p, sin, cos, tan, sinpi, cospi, asin, acos,
    atan, sinh, cosh, tanh, asinh, acosh, atanh, floor, ceil, trunc, isnan, isinf, isfinite, signbit,
]
    FLOAT_FORMULAS[1][f] = "$(nameof(f))(A)"
end

const SIGNS_DIFFER = "(A % B != 0 && (A < 0) != (B < 0))"

const INTEGER_FORMULAS = [
    table(
        -, "-(U)A", abs, "A < 0 ? -(U)A : A", abs2, "(U)A * (U)A", sign, "(A > 0) - (A < 0)",
        signbit, "A < 0", ~, "~A", !, "!A", floor, "A", ceil, "A", trunc, "A", round, "A",
        isnan, "0", isinf, "0", isfinite, "1", isinteger, "1", isodd, "A & 1", iseven, "~A & 1",
    ),
    table(
        +, "(U)A + (U)B", -, "(U)A - (U)B", *, "(U)A * (U)B", &, "A & B", |, "A | B", xor, "A ^ B",
        min, "min(A, B)", max, "max(A, B)", flipsign, "B < 0 ? -(U)A : A",
        copysign, "(A < 0) != (B < 0) ? -(U)A : A", div, "A / B", rem, "A % B",
        mod, "A % B + ($SIGNS_DIFFER ? B : 0)", fld, "A / B - $SIGNS_DIFFER",
        cld, "A / B + (A % B != 0 && !$SIGNS_DIFFER)", quotient, "(U)A / (U)B", remainder, "(U)A % (U)B",
    ),
    table(fma, "(U)A * (U)B + (U)C"),
]

const ROOT = "sqrt(hypot(A.x, A.y) / 2 + fabs(A.x) / 2)"

# Division scales by the ratio of the divisor's parts, so that no square overflows.
const COMPLEX_FORMULAS = [
    table(
        -, "-A", conj, "(T)(A.x, -A.y)", abs, "hypot(A.x, A.y)", abs2, "A.x * A.x + A.y * A.y",
        angle, "atan2(A.y, A.x)", sign, "A.x == 0 && A.y == 0 ? A : A / hypot(A.x, A.y)",
        sqrt, "A.x == 0 && A.y == 0 ? (T)(0, A.y) : A.x >= 0 ? (T)($ROOT, A.y / (2 * $ROOT)) : " *
            "(T)(fabs(A.y) / (2 * $ROOT), copysign($ROOT, A.y))",
        exp, "A.y == 0 ? (T)(exp(A.x), A.y) : exp(A.x) * (T)(cos(A.y), sin(A.y))",
        log, "(T)(log(hypot(A.x, A.y)), atan2(A.y, A.x))",
        sin, "(T)(sin(A.x) * cosh(A.y), cos(A.x) * sinh(A.y))",
        cos, "(T)(cos(A.x) * cosh(A.y), -sin(A.x) * sinh(A.y))",
        sinh, "(T)(sinh(A.x) * cos(A.y), cosh(A.x) * sin(A.y))",
        cosh, "(T)(cosh(A.x) * cos(A.y), sinh(A.x) * sin(A.y))",
        tan, "fabs(A.y) > 20 ? (T)(0, sign(A.y)) : (T)(sin(A.x) * cos(A.x), sinh(A.y) * cosh(A.y)) / " *
            "(cos(A.x) * cos(A.x) + sinh(A.y) * sinh(A.y))",
        tanh, "fabs(A.x) > 20 ? (T)(sign(A.x), 0) : (T)(sinh(A.x) * cosh(A.x), sin(A.y) * cos(A.y)) / " *
            "(sinh(A.x) * sinh(A.x) + cos(A.y) * cos(A.y))",
    ),
    table(
        +, "A + B", -, "A - B", *, "(T)(A.x * B.x - A.y * B.y, A.x * B.y + A.y * B.x)",
        /, "fabs(B.x) >= fabs(B.y) ? (A + (T)(A.y, -A.x) * (B.y / B.x)) / (B.x + B.y * (B.y / B.x)) : " *
            "(A * (B.x / B.y) + (T)(A.y, -A.x)) / (B.y + B.x * (B.x / B.y))",
    ),
]

# These are for when there is no formula. Each takes `call(f, terms...)` and the operands.
const DERIVATIONS = [
    table(
        inv, (call, z) -> call(/, literal(true), z),
        cis, (call, x) -> call(exp, call(complex, call(-, call(imag, x)), call(real, x))),
        iszero, (call, x) -> call(==, x, literal(false)),
        isone, (call, x) -> call(==, x, literal(true)),
        isreal, (call, z) -> call(iszero, call(imag, z)),
        isnan, (call, z) -> call(|, call(isnan, call(real, z)), call(isnan, call(imag, z))),
        isinf, (call, z) -> call(|, call(isinf, call(real, z)), call(isinf, call(imag, z))),
        isfinite, (call, z) -> call(&, call(isfinite, call(real, z)), call(isfinite, call(imag, z))),
    ),
    table(
        \, (call, a, b) -> call(/, b, a),
        ^, (call, z, p) ->
            call(ifelse, call(iszero, z), call(iszero, p), call(exp, call(*, p, call(log, z)))),
        fld, (call, a, b) -> call(round, call(/, call(-, a, call(mod, a, b)), b)),
        cld, (call, a, b) -> call(round, call(/, call(-, a, call(mod, a, call(-, call(float, b)))), b)),
        log, (call, a, b) ->
            call(/, call(log, call(+, b, call(zero, a))), call(log, call(+, a, call(zero, b)))),
        dot, (call, a, b) -> call(*, call(conj, a), b),
        isequal, (call, a, b) -> call(
            |, call(&, call(isnan, a), call(isnan, b)),
            call(&, call(==, a, b), call(==, call(signbit, a), call(signbit, b))),
        ),
        isless, (call, a, b) -> call(
            |, call(<, a, b), call(>, call(isnan, b), call(isnan, a)),
            call(&, call(==, a, b), call(>, call(signbit, a), call(signbit, b))),
        ),
    ),
    table(
        muladd, (call, a, b, c) -> call(+, call(*, a, b), c),
        clamp, (call, x, low, high) ->
            call(ifelse, call(>, x, high), high, call(ifelse, call(<, x, low), low, x)),
    ),
]

entry_of(tables::Vector{IdDict{Any,Any}}, f::Any, count::Int) =
    count <= length(tables) ? get(tables[count], f, nothing) : nothing

function formula_for(f::Any, count::Int, type::Type)::Union{String,Nothing}
    tables = type <: Complex ? COMPLEX_FORMULAS : type <: Integer ? INTEGER_FORMULAS : FLOAT_FORMULAS
    return entry_of(tables, f, count)
end

function filled(formula::String, type::Type, operands::Vector{Term})::String
    names = ["T" => c_type(type), "U" => sizeof(real(type)) == 8 ? "ulong" : "uint"]
    for position in eachindex(operands)
        push!(names, "ABC"[position:position] => operands[position].name)
    end
    for (letter, name) in names
        formula = replace(formula, Regex("\\b$letter\\b") => name)
    end
    return formula
end
