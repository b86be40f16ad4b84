"""
    CLPoolError

The supertype of the library's errors, such as `CLPool.BuildError` and `CLPool.OutOfPoolMemoryError`.
Each has the fields `message`, `status` (the C status), `cl_code` (the OpenCL error behind it, or 0)
and `argument` (the kernel argument at fault, from 1, or `nothing`).
"""
abstract type CLPoolError <: Exception end

const ERROR_TABLE = [
    (Lib.ERROR_ARGUMENT, :InvalidArgumentError, "A bad setting, work size or number of arguments."),
    (Lib.ERROR_HANDLE, :HandleError, "An object was used after `free!`, or with another pool."),
    (Lib.ERROR_TYPE, :ElementTypeError, "An element type or kind of argument does not match."),
    (Lib.ERROR_RANGE, :RangeError, "A range is out of bounds, overflows, overlaps or is misaligned."),
    (Lib.ERROR_OUT_OF_MEMORY, :OutOfPoolMemoryError, "There is no room, even after a full collection."),
    (Lib.ERROR_LIMIT, :LimitError, "The request is beyond a limit of the library or the device."),
    (Lib.ERROR_NO_DEVICE, :NoDeviceError, "No OpenCL device fits the request."),
    (Lib.ERROR_BUILD, :BuildError, "A kernel does not compile; the message has the compiler's log."),
    (Lib.ERROR_FILE, :FileError, "A kernel file cannot be read, or the trace cannot be written."),
    (Lib.ERROR_UNSUPPORTED, :UnsupportedError, "The device lacks the feature or image format."),
    (Lib.ERROR_BUSY, :BusyError, "The memory is mapped or on loan."),
    (Lib.ERROR_CLOSED, :ClosedError, "The pool is closed."),
    (Lib.ERROR_FORKED, :ForkedError, "The call was made in a forked child."),
    (Lib.ERROR_DRIVER, :DriverError, "The driver refused a call; the pool goes on."),
    (Lib.ERROR_FAILED, :PoolFailedError, "Accepted work failed, and the pool with it: open another."),
    (Lib.ERROR_CORRUPT, :CorruptionError, "A debug check or `CLPool.validate` found damage."),
]

for (_, name, meaning) in [ERROR_TABLE; (nothing, :UnknownStatusError, "Any other status.")]
    @eval @doc $"    CLPool.$name <: CLPoolError\n\n$meaning" struct $name <: CLPoolError
        message::String
        status::Status
        cl_code::Int32
        argument::Union{Int,Nothing}
    end
end

const ERROR_TYPES = Dict{Status,DataType}(status => eval(name) for (status, name, _) in ERROR_TABLE)

function Base.showerror(io::IO, error::CLPoolError)
    return print(io, "CLPool.", nameof(typeof(error)), ": ", error.message)
end

const ErrorRecord = Ptr{Lib.Error}

# Calls `f` with room for the library's account of a failure.
@inline function with_error_record(f::F) where {F}
    record = Lib.Error()
    return GC.@preserve record f(ErrorRecord(pointer_from_objref(record)))
end

@noinline function exception_from(record::ErrorRecord)::CLPoolError
    status, cl_code, argument = unsafe_load(Ptr{NTuple{3,Int32}}(record))
    message = unsafe_string(Ptr{UInt8}(record) + fieldoffset(Lib.Error, 4))
    type = get(ERROR_TYPES, status, UnknownStatusError)
    return type(in_julia_terms(message, status), status, cl_code, argument < 0 ? nothing : argument + 1)
end

# Makes a call, `call(record)::Status`, and throws if it is refused.
@inline function checked(call::F)::Nothing where {F}
    with_error_record() do record
        call(record) == Lib.OK || throw(exception_from(record))
    end
    return nothing
end

# The C value of a keyword's symbol.
function option_code(options::NamedTuple, keyword::String, choice::Symbol)::UInt32
    haskey(options, choice) && return options[choice]
    choices = join(repr.(keys(options)), ", ", " or ")
    throw(ArgumentError("`$keyword` takes $choices, not $(repr(choice))"))
end

@inline function natural(what::String, value::Integer)::UInt64
    0 <= value <= typemax(UInt64) || refuse_unnatural(what, value)
    return value % UInt64
end

@noinline function refuse_unnatural(what::String, value::Integer)
    throw(ArgumentError("$what must be from 0 to 2^64 - 1, not $value"))
end
