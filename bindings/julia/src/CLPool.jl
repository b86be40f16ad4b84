"""
Pooled OpenCL memory, with transfers and launches that are asynchronous and ordered by their data.

Open a [`Pool`](@ref), build a [`Kernel`](@ref), [`launch`](@ref) it on `Array`s or
[`DeviceArray`](@ref)s, and `fetch` the [`Operation`](@ref).
"""
module CLPool

export Pool, Kernel, launch, Operation, transfer!, free!
export DeviceArray, DeviceVector, DeviceMatrix, StagingArray, Image, Sampler
export In, Out, InOut, Lent, LocalMemory, ParentOf, OffsetOf
export with_mapped, with_loan, find_leaks, CLPoolError

include("raw/LibCLPool.jl")
using .LibCLPool: LibCLPool, Handle, LibraryError, NO_HANDLE, Status
const Lib = LibCLPool

include("errors.jl")
include("element_types.jl")
include("handles.jl")
include("devices.jl")
include("tokens.jl")
include("drainer.jl")
include("pool.jl")
include("pressure.jl")
include("retry.jl")
include("operation.jl")
include("device_array.jl")
include("host_arrays.jl")
include("image.jl")
include("boxes.jl")
include("transfers.jl")
include("show.jl")
include("kernel.jl")
include("arguments.jl")
include("launch.jl")
include("interop.jl")
include("inspection.jl")
include("leaks.jl")
include("precompile.jl")

# As stable as the exports, but too common as names to export.
const PUBLIC = [
    :Device, :devices, :device, :stats, :trim!, :reserve!, :hint!, :validate, :library_path,
    :adopt, :cl_context, :cl_event, :Loan, :MappedArray, :LibraryError, :UnknownStatusError,
    (name for (_, name, _) in ERROR_TABLE)...,
]
VERSION >= v"1.11" && eval(Expr(:public, PUBLIC...))

function __init__()::Nothing
    DRIVERS_STARTED[] = false # a system image may hold its builder's
    reset_drainer()
    atexit(close_pools_at_exit)
    return nothing
end

end
