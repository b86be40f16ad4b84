"""
    Kernel(pool, source, name; options, label)
    Kernel(pool, name; path, options, label)

The kernel `name` of an OpenCL C program, given as text or as a file. `options` go to the compiler.
Throws `CLPool.BuildError` with the compiler's log.

Programs are cached in the pool and on disk. A build that misses both keeps its thread until it ends,
though not the collector. The fields `name` and `max_group_size` may be read. See [`launch`](@ref).
"""
mutable struct Kernel <: Resource
    handle::Handle
    const pool::Pool
    const name::String
    max_group_size::Int
    parameters::Vector{String}

    Kernel(pool::Pool, name::String, ::UndefInitializer) = owning(new(NO_HANDLE, pool, name, 0, String[]))
end

function Kernel(
    pool::Pool, source::AbstractString, name::AbstractString;
    options::AbstractString="", label::AbstractString="",
)
    isempty(source) && throw(ArgumentError("the kernel's source is empty"))
    return build(pool, String(source), "", String(name), String(options), label)
end

function Kernel(
    pool::Pool, name::AbstractString;
    path::AbstractString, options::AbstractString="", label::AbstractString="",
)
    isempty(path) && throw(ArgumentError("the kernel's path is empty"))
    return build(pool, "", String(path), String(name), String(options), label)
end

const LOG_BYTES = 1 << 18

function build(
    pool::Pool, text::String, path::String, name::String, options::String, label::AbstractString
)::Kernel
    isempty(name) && throw(ArgumentError("the kernel's name is empty"))
    kernel = Kernel(pool, name, undef)
    site = label_here(label, pool)
    log = zeros(UInt8, LOG_BYTES)
    GC.@preserve text path name options site log try
        source = Lib.Source(;
            text=c_string(text), path=c_string(path), options=c_string(options),
            log=pointer(log), log_capacity=length(log),
        )
        persist(pool) do record
            Lib.kernel_build(pool, source, c_string(name), c_string(site), Into(kernel), record)
        end
    catch error
        error isa BuildError ? rethrow(with_whole_log(error, unsafe_string(pointer(log)))) : rethrow()
    end
    return describe!(kernel)
end

# The library's message has room for only the start of a long log.
function with_whole_log(error::BuildError, log::String)::BuildError
    occursin(strip(log), error.message) && return error
    heading = first(split(error.message, first(strip(log), 80)))
    return BuildError(heading * strip(log), error.status, error.cl_code, error.argument)
end

const ADDRESS_SPACES = Dict(
    Lib.PARAMETER_GLOBAL => "global ", Lib.PARAMETER_CONSTANT => "constant ", Lib.PARAMETER_LOCAL => "local "
)

function declaration(parameter::Lib.ParameterInfo)::String
    is_const = parameter.kind == Lib.PARAMETER_GLOBAL && parameter.access == Lib.READ
    qualifiers = get(ADDRESS_SPACES, parameter.kind, "") * (is_const ? "const " : "")
    return "$qualifiers$(Lib.text(parameter.type_name)) $(Lib.text(parameter.name))"
end

function describe!(kernel::Kernel)::Kernel
    info, stride = Lib.blank(Lib.KernelInfo), sizeof(Lib.ParameterInfo)
    checked(record -> Lib.kernel_describe(kernel, info, C_NULL, 0, stride, record))
    parameters = Vector{Lib.ParameterInfo}(undef, info[].parameter_count)
    checked(record -> Lib.kernel_describe(kernel, C_NULL, parameters, length(parameters), stride, record))
    kernel.max_group_size = info[].max_group_size
    kernel.parameters = map(declaration, parameters)
    return kernel
end

free!(kernel::Kernel)::Nothing = release(kernel)

Base.show(io::IO, kernel::Kernel) = print(io, "Kernel ", kernel.name, "(", join(kernel.parameters, ", "), ")")
