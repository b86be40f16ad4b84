# Finding the library. That happens at the first call, so packages that use this one load and
# precompile on a machine without it.

const SONAME = "libclpool.so.$VERSION_MAJOR"
const SETTING = "CLPOOL_LIBRARY"

"""
    CLPool.LibraryError

The C library cannot be found or loaded. The message says what was tried, and what to do.
"""
struct LibraryError <: Exception
    message::String
end

Base.showerror(io::IO, error::LibraryError) = print(io, "CLPool.LibraryError: ", error.message)

const LIBRARY = Ref{Ptr{Cvoid}}(C_NULL)
const LOADING = ReentrantLock()

function pkg_config_folders()::Vector{String}
    command = pipeline(`pkg-config --variable=libdir clpool`; stderr=devnull)
    try
        return [readchomp(command)]
    catch error
        error isa Union{Base.IOError,ProcessFailedException} || rethrow()
        return String[]
    end
end

function usual_places()::Vector{String}
    checkout = normpath(@__DIR__, "..", "..", "..", "..")
    folders = [pkg_config_folders(); joinpath(homedir(), ".local", "lib"); "/usr/local/lib"]
    if isfile(joinpath(checkout, "include", "clpool.h"))
        push!(folders, joinpath(checkout, "build", "prefix", "lib"))
    end
    return joinpath.(folders, SONAME)
end

function named_place(setting::String)::String
    isdir(setting) || return setting
    inside = joinpath(setting, SONAME)
    return isfile(inside) ? inside : joinpath(setting, "lib", SONAME)
end

# Where deps/build.jl puts the library, or why it could not.
built_prefix()::String = normpath(@__DIR__, "..", "..", "deps", "usr")
build_failure_file()::String = normpath(@__DIR__, "..", "..", "deps", "failure.log")

function version_problem(library::Ptr{Cvoid})::Union{String,Nothing}
    path = Libdl.dlpath(library)
    address = Libdl.dlsym(library, :clpool_version; throw_error=false)
    address === nothing && return "$path is not clpool"
    major, minor = divrem(ccall(address, UInt32, ()) ÷ 100, 100)
    major == VERSION_MAJOR && minor >= VERSION_MINOR && return nothing
    return "$path is clpool $major.$minor, not $VERSION_MAJOR.$VERSION_MINOR or a later $VERSION_MAJOR.x"
end

function open_first(places::Vector{String}, failures::Vector{String})::Union{Ptr{Cvoid},Nothing}
    for place in places
        try
            library = Libdl.dlopen(place)::Ptr{Cvoid}
            push!(failures, @something version_problem(library) return library)
        catch error
            error isa ErrorException || rethrow()
            push!(failures, last(split(error.msg, '\n')))
        end
    end
    return nothing
end

# The library that the user has named or installed.
function open_installed(failures::Vector{String})::Union{Ptr{Cvoid},Nothing}
    setting = get(ENV, SETTING, "")
    isempty(setting) || return open_first([named_place(setting)], failures)
    return @something open_first([SONAME], failures) Some(open_first(usual_places(), failures))
end

function open_library()::Ptr{Cvoid}
    setting, failures = get(ENV, SETTING, ""), String[]
    built = isempty(setting) ? [joinpath(built_prefix(), "lib", SONAME)] : String[]
    return @something open_installed(failures) open_first(built, failures) begin
        log = build_failure_file()
        isfile(log) && push!(failures, "and the package could not build it:\n" * readchomp(log))
        throw(LibraryError("""
            cannot load $SONAME$(isempty(setting) ? "" : " from $SETTING=$setting"):
              $(join(failures, "\n  "))
            `Pkg.build("CLPool")` builds it. Or install clpool's .deb, or run `./dev install --prefix DIR` in
            its source and set the environment variable $SETTING to DIR. It also needs the OpenCL
            loader, libOpenCL.so.1."""))
    end
end

# Nothing is kept from a failure, so the user may set the variable and try again.
@noinline function load()::Ptr{Cvoid}
    @lock LOADING begin
        if LIBRARY[] == C_NULL
            library = open_library()
            for (index, (name, _)) in enumerate(FUNCTIONS)
                ADDRESSES[index] = Libdl.dlsym(library, Symbol(:clpool_, name))
            end
            LIBRARY[] = library
        end
        return LIBRARY[]
    end
end

library_path()::String = abspath(Libdl.dlpath(load()))

@inline function address_of(index::Int)::Ptr{Cvoid}
    ADDRESSES[index] == C_NULL && load()
    return ADDRESSES[index]
end

# A system image may hold the addresses of the process that built it.
function __init__()::Nothing
    LIBRARY[] = C_NULL
    fill!(ADDRESSES, C_NULL)
    return nothing
end
