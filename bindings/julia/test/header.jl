# Holds the raw layer to the header that was installed with the library.

const INCLUDE = normpath(dirname(CLPool.library_path()), "..", "include")
const HEADER = replace(read(joinpath(INCLUDE, "clpool.h"), String), r"/\*.*?\*/"s => "")

c_name(type) = "clpool" * lowercase(replace(String(nameof(type)), r"[A-Z]" => s"_\0"))

own_values() = [name => getfield(Lib, name) for name in names(Lib; all=true) if isdefined(Lib, name)]
is_c_struct(type) = type isa DataType && isstructtype(type) && parentmodule(type) == Lib &&
    !(type <: Union{Exception,Function}) && fieldcount(type) > 0

const CONSTANTS = Dict(name => value for (name, value) in own_values() if value isa Integer)
const STRUCTS = [value for (_, value) in own_values() if is_c_struct(value)]

const C_SCALARS = Dict(UInt8 => "char", Int32 => "int32_t", UInt32 => "uint32_t", UInt64 => "uint64_t")
is_pointer(type) = type <: Union{Ref,Lib.Handle}

function type_claim(place, type)
    is_pointer(type) && return "__builtin_classify_type($place) == __builtin_classify_type((void *)0)"
    c_type = type <: Tuple ? "$(C_SCALARS[eltype(type)])[$(fieldcount(type))]" : C_SCALARS[type]
    return "__builtin_types_compatible_p(__typeof__($place), $c_type)"
end

function claims_about(type)
    name = c_name(type)
    claims = ["sizeof($name) == $(sizeof(type))"]
    for (index, field) in enumerate(fieldnames(type))
        push!(claims, "offsetof($name, $field) == $(fieldoffset(type, index))")
        push!(claims, type_claim("(($name *)0)->$field", fieldtype(type, index)))
    end
    return claims
end

# The compiler's complaints.
function refute(claims)
    assertions = join("_Static_assert($claim, \"$claim\");\n" for claim in claims)
    program = "#include <clpool.h>\n#include <stddef.h>\n" * assertions
    complaints = IOBuffer()
    compile = ignorestatus(`cc -std=c11 -fsyntax-only -I$INCLUDE -x c -`)
    run(pipeline(compile; stdin=IOBuffer(program), stderr=complaints))
    return String(take!(complaints))
end

@testset "constants" begin
    @test refute("CLPOOL_$name == $(value)u" for (name, value) in CONSTANTS) == ""
    @test isempty(setdiff([Symbol(m[1]) for m in eachmatch(r"CLPOOL_(\w+)\s*=", HEADER)], keys(CONSTANTS)))
    @test occursin("CLPOOL_OK == 1", refute(["CLPOOL_OK == 1"]))
end

@testset "structs" begin
    @test Lib.Arg in STRUCTS && Lib.Error in STRUCTS
    @test refute(reduce(vcat, map(claims_about, STRUCTS))) == ""
end

@testset "the prototype of $name" for (name, (result, parameters)) in Lib.FUNCTIONS
    prototype = match(Regex("CLPOOL_API\\s+(\\w+)\\s+clpool_$name\\(([^)]*)\\)"), HEADER)
    scalars = Dict(
        "void" => Cvoid, "clpool_status" => Int32, "clpool_type" => UInt32, "uint32_t" => UInt32,
        "uint64_t" => UInt64,
    )
    declared = prototype[2] == "void" ? [] : split(prototype[2], ',')
    @test scalars[prototype[1]] == result
    @test length(declared) == length(parameters)
    for (text, type) in zip(declared, parameters)
        @test occursin(r"\*|_fn ", text) ? is_pointer(type) : scalars[first(split(text))] == type
        is_c_struct(eltype(type)) && @test occursin(c_name(eltype(type)) * " *", text)
    end
end

@testset "statuses" begin
    errors = Set(value for (name, value) in CONSTANTS if startswith(String(name), "ERROR_"))
    # The package gives the library no release function, and reads leaks from the report.
    @test setdiff(errors, keys(CLPool.ERROR_TYPES)) == Set([Lib.ERROR_DEADLOCK, Lib.ERROR_LEAK])
    error = CLPool.with_error_record() do record
        unsafe_store!(Ptr{NTuple{4,Int32}}(record), (999, -5, -1, 0))
        CLPool.exception_from(record)
    end
    @test error isa CLPool.UnknownStatusError && (error.status, error.cl_code) == (999, -5)
end
