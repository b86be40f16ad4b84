# Each function that runs on the device, against Base on awkward values. One kernel evaluates them all for
# a pair of types, since a kernel for each would take minutes to compile.
using CLPool.Translation: Program, Term, apply!, c_type, preamble

const UNARY = [
    +, -, !, ~, abs, abs2, sign, signbit, inv, conj, adjoint, real, imag, angle, complex, float, zero, one,
    floor, ceil, trunc, round, isnan, isinf, isfinite, isinteger, iszero, isone, isreal, isodd, iseven,
    Bool, Int16, UInt64, Float16, Float32, ComplexF64,
]
const MATHEMATICAL = [
    sqrt, cbrt, exp, exp2, exp10, expm1, log, log2, log10, log1p, sin, cos, tan, sinpi, cospi, cis, asin,
    acos, atan, sinh, cosh, tanh, asinh, acosh, atanh, deg2rad, rad2deg,
]
const BINARY = [
    +, -, *, /, \, ^, div, rem, mod, fld, cld, min, max, copysign, flipsign, hypot, atan, log, complex,
    &, |, xor, <<, >>, >>>, ==, !=, <, <=, >, >=, isequal, isless,
]

# A call is a function and its operands, of which :a and :b are the values under test.
const CALLS_OF_ONE = [
    [Any[f, :a] for f in UNARY];
    [Any[Base.literal_pow, ^, :a, Val(p)] for p in (-2, 0, 3, 5)];
    [Any[round, Int32, :a], Any[rem, :a, UInt8], Any[<, :a, π], Any[>=, ℯ, :a], Any[*, π, :a]];
]
const CALLS_OF_TWO = [
    [Any[f, :a, :b] for f in BINARY];
    [Any[f, :a, :b, :a] for f in (muladd, fma, max)];
    [Any[clamp, :a, :b, :b]];
]

samples(::Type{Bool}) = [false, true]
samples(T::Type{<:Integer}) = unique(T[typemin(T); typemax(T); [0, 1, -1, 2, 7, -7, 33, 2^24 + 1] .% T])
samples(T::Type{<:AbstractFloat}) = T[0, -0.0, 1, -1, 0.5, 2.5, -2.5, 7, π, 2^24, 2.0^63, Inf, -Inf, NaN]
samples(::Type{Complex{T}}) where {T<:Integer} = Complex{T}[0, 1, 2 - 3im, -1 + 2im]
samples(::Type{Complex{T}}) where {T} = Complex{T}[1, -4, 2im, 0.5 - 3im, -1.5 + 0.25im, 3 + 25im]

# Returns the calls that the device takes, the types of their results, and the kernel's source.
function evaluating_all(calls, @nospecialize(A), @nospecialize(B))
    program, taken, types = Program(), [], Type[]
    for call in calls
        term(operand) = operand === :a ? Term("a", A) : operand === :b ? Term("b", B) :
            Term("", Core.Typeof(operand), operand)
        slot, start = "get_global_id(0) + get_global_size(0) * $(length(taken))", length(program.lines)
        push!(program.lines, "failure = failures + $slot;")
        try
            result = apply!(program, call[1], map(term, call[2:end])...)
            push!(program.lines, "*(global $(c_type(result.type)) *)(results + $slot) = $(result.name);")
            push!(taken, call)
            push!(types, result.type)
        catch error
            error isa ArgumentError || rethrow()
            resize!(program.lines, start)
        end
    end
    return taken, types, program.failures, """
        kernel void all_calls(
                global const void *as, global const void *bs, global ulong2 *results, global int *failures) {
            const $(c_type(A)) a = ((global const $(c_type(A)) *)as)[get_global_id(0)];
            const $(c_type(B)) b = ((global const $(c_type(B)) *)bs)[get_global_id(0)];
            global int *failure;
            $(join(program.lines, '\n'))
        }"""
end

held(T) = T == Float16 ? Float32 : T
bytes_of(T, values) = collect(reinterpret(UInt8, Vector{T}(values)))

const KEEP_SIGNED_ZEROS = Any[-, *, /, min, max, abs, sign, copysign, flipsign, mod, rem, round, sqrt]

function is_right(@nospecialize(f), @nospecialize(found), @nospecialize(wanted))
    wanted isa DomainError && found isa Number && return !isfinite(found)
    typeof(found) == typeof(wanted) || return false
    (wanted isa Exception || isequal(found, wanted)) && return true
    wanted isa Complex && !isfinite(wanted) && return !isfinite(found)
    wanted isa Real && iszero(wanted) && f in KEEP_SIGNED_ZEROS && return false
    ulps = f === (^) && wanted isa Complex ? 1024 : 16 # The exponential magnifies its argument's rounding.
    return real(wanted) isa AbstractFloat && isapprox(found, wanted; rtol=ulps * eps(real(typeof(wanted))))
end

# Base's own answers to these differ between its versions, or from IEEE 754.
function is_unsettled(@nospecialize(f), operands)
    f === round && return operands[end] === -Inf16
    f === (^) && return operands[1] == -Inf || operands[2] isa Signed && operands[2] == typemin(operands[2])
    return f in (div, fld, cld) && any(x -> x isa AbstractFloat, operands) &&
        (iszero(operands[2]) || !all(isfinite, operands))
end

# The calls that the device gets wrong, and the functions that it takes.
function mistakes(calls, @nospecialize(A), @nospecialize(B))
    taken, types, errors, source = evaluating_all(calls, A, B)
    pairs = vec(Any[(a, b) for a in samples(A), b in (calls === CALLS_OF_TWO ? samples(B) : [zero(B)])])
    failures = zeros(Int32, length(pairs), length(taken))
    results = similar(failures, NTuple{2,UInt64})
    kernel = CLPool.build_generated(CLPool.default_pool(), "all_calls", preamble(source) * source)
    as, bs = bytes_of(held(A), first.(pairs)), bytes_of(held(B), last.(pairs))
    wait(kernel(as, bs, Out(results), InOut(failures); global_size=length(pairs), local_size=1))
    wrong = []
    for (column, (f, arguments...)) in enumerate(taken), (row, (a, b)) in enumerate(pairs)
        given = Any[argument === :a ? a : argument === :b ? b : argument for argument in arguments]
        wanted = try f(given...) catch error; error end
        bits, T = pointer(results, row + (column - 1) * length(pairs)), types[column]
        found = failures[row, column] > 0 ? errors[failures[row, column]] :
            GC.@preserve results T(unsafe_load(Ptr{held(T)}(bits)))
        is_right(f, found, wanted) || is_unsettled(f, given) || push!(wrong, (f, given, found, wanted))
    end
    return wrong, Set(first.(taken))
end

const CASES = [
    (CALLS_OF_ONE, [(T, T) for T in (Float32, Float16, Int32, UInt8, Bool, ComplexF32)]),
    ([Any[f, :a] for f in MATHEMATICAL], [(Float32, Float32), (ComplexF64, ComplexF64)]),
    (CALLS_OF_TWO, [
        (Float64, Float64), (Int8, Int8), (Float32, Int64), (Bool, Float32), (Int64, UInt32),
        (ComplexF32, ComplexF32), (ComplexF32, Int32),
    ]),
]

for (calls, type_pairs) in CASES
    taken = Set()
    @testset "$(calls[1][1]) and the like of $A and $B" for (A, B) in type_pairs
        wrong, functions = mistakes(calls, A, B)
        @test wrong == []
        union!(taken, functions)
    end
    @test setdiff(first.(calls), taken) == []
end
