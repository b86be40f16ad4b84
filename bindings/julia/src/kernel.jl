struct Parameter
    name::String
    declaration::String
    value_type::Lib.ElementType # This is 0 unless the parameter is a value of a built-in type.
    is_typedef::Bool
    is_writable::Bool
end

"""
    Kernel([pool], source, name; options, label)
    Kernel([pool], name; path, options, label)
    Kernel([pool], cl_kernel; label)

The kernel `name` of an OpenCL C program, given as text or as a file. `options` go to the compiler.
Throws `CLPool.BuildError` with the compiler's log. Programs are cached in the pool and on disk. A build
that misses both keeps its thread until it ends, though not the collector.

The last form takes a `cl_kernel` of your own, built in the pool's context, which you may go on using or
release. Build it with `-cl-kernel-arg-info`, or its arguments can be neither checked nor converted.

`kernel(arguments...; global_size)` is [`launch`](@ref). These fields may be read: `name`,
`max_group_size`, `preferred_group_multiple`, `required_group_size` (`nothing` unless the source fixes
it) and `local_bytes` (that the kernel declares itself).
"""
mutable struct Kernel <: Resource
    handle::Handle
    const pool::Pool
    name::String
    max_group_size::Int
    preferred_group_multiple::Int
    required_group_size::Union{Dims{3},Nothing}
    local_bytes::Int
    parameters::Vector{Parameter}
    has_warned::Vector{Bool} # This tells for each parameter whether a dropped result has been warned of.

    Kernel(pool::Pool, ::UndefInitializer) = owning(new(NO_HANDLE, pool))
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

function Kernel(pool::Pool, own::Ptr; label::AbstractString="")
    kernel, site = Kernel(pool, undef), label_here(label, pool)
    GC.@preserve site persist(pool) do record
        Lib.kernel_adopt(pool, own, c_string(site), Into(kernel), record)
    end
    return describe!(kernel)
end

function Kernel(source::AbstractString, name::AbstractString; keywords...)
    return Kernel(default_pool(), source, name; keywords...)
end

Kernel(which::Union{AbstractString,Ptr}; keywords...) = Kernel(default_pool(), which; keywords...)

const LOG_BYTES = 1 << 18

function build(
    pool::Pool, text::String, path::String, name::String, options::String, label::AbstractString
)::Kernel
    isempty(name) && throw(ArgumentError("the kernel's name is empty"))
    kernel = Kernel(pool, undef)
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
    describe!(kernel).name = name # The library cuts a long one short.
    return kernel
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
const BUILT_IN_TYPE = Regex("^(unsigned )?$C_TYPE\$")

function Parameter(info::Lib.ParameterInfo)
    name, type_name = Lib.text(info.name), Lib.text(info.type_name)
    is_global = info.kind == Lib.PARAMETER_GLOBAL
    qualifiers = get(ADDRESS_SPACES, info.kind, "") * (is_global && info.access == Lib.READ ? "const " : "")
    return Parameter(
        name, "$qualifiers$type_name $name", info.kind == Lib.PARAMETER_VALUE ? info.type : 0,
        !occursin(BUILT_IN_TYPE, type_name), is_global && info.access & Lib.WRITE != 0,
    )
end

function describe!(kernel::Kernel)::Kernel
    answer, stride = Lib.blank(Lib.KernelInfo), sizeof(Lib.ParameterInfo)
    checked(record -> Lib.kernel_describe(kernel, answer, C_NULL, 0, stride, record))
    info = answer[]
    parameters = Vector{Lib.ParameterInfo}(undef, info.parameter_count)
    checked(record -> Lib.kernel_describe(kernel, C_NULL, parameters, length(parameters), stride, record))
    kernel.name = Lib.text(info.name)
    kernel.max_group_size = info.max_group_size
    kernel.preferred_group_multiple = info.preferred_group_multiple
    kernel.required_group_size = info.required_group_size[1] == 0 ? nothing : Int.(info.required_group_size)
    kernel.local_bytes = info.local_bytes
    kernel.parameters = map(Parameter, parameters)
    kernel.has_warned = fill(false, length(parameters))
    return kernel
end

free!(kernel::Kernel)::Nothing = release(kernel)

function Base.show(io::IO, kernel::Kernel)
    declarations = (parameter.declaration for parameter in kernel.parameters)
    return print(io, "Kernel ", kernel.name, "(", join(declarations, ", "), ")")
end
