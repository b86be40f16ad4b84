"""
Pooled OpenCL memory, with transfers and launches that are asynchronous and ordered by their data.

Compute with [`DeviceArray`](@ref)s as with `Array`s. For anything more, build a [`Kernel`](@ref),
[`launch`](@ref) it on either kind of array, and `fetch` the [`Operation`](@ref).
"""
module CLPool

using Base.Broadcast: Broadcasted, broadcasted
using LinearAlgebra: LinearAlgebra, Adjoint, Transpose, dot, norm

export Pool, with_pool, Kernel, launch, Operation, transfer!, free!
export DeviceArray, DeviceVector, DeviceMatrix, StagingArray, Image, Sampler, @allowscalar
export In, Out, InOut, Lent, LocalMemory, ParentOf, OffsetOf
export with_mapped, with_loan, find_leaks, CLPoolError

include("raw/LibCLPool.jl")
using .LibCLPool: LibCLPool, Handle, LibraryError, NO_HANDLE, Status
const Lib = LibCLPool

include("messages.jl")
include("errors.jl")
include("element_types.jl")
include("handles.jl")
include("devices.jl")
include("tokens.jl")
include("drainer.jl")
include("pool.jl")
include("default_pool.jl")
include("pressure.jl")
include("retry.jl")
include("operation.jl")
include("events.jl")
include("submit.jl")
include("timing.jl")

include("device_array.jl")
include("host_arrays.jl")
include("image.jl")
include("wrappers.jl")
include("constructors.jl")
include("views.jl")
include("boxes.jl")
include("transfers.jl")
include("indexing.jl")
include("resizing.jl")
include("array_functions.jl")
include("show.jl")
include("pinning.jl")

include("kernel.jl")
include("numbers.jl")
include("arguments.jl")
include("launch.jl")

include("arithmetic/expressions.jl")
include("arithmetic/Translation.jl")
include("arithmetic/kernels.jl")
include("arithmetic/broadcast.jl")
include("arithmetic/reductions.jl")
include("arithmetic/linear_algebra.jl")

include("interop.jl")
include("inspection.jl")
include("leaks.jl")
include("precompile.jl")

# As stable as the exports, but too common as names to export.
const PUBLIC = [
    :Device, :devices, :device, :default_pool, :stats, :trim!, :reserve!, :hint!, :validate, :library_path,
    :pin!, :unpin!, :is_pinned, :times, Symbol("@elapsed"),
    :adopt, :cl_context, :cl_event, :Loan, :MappedArray, :LibraryError, :UnknownStatusError,
    (name for (_, name, _) in ERROR_TABLE)...,
]
VERSION >= v"1.11" && eval(Expr(:public, PUBLIC...))

function __init__()::Nothing
    DRIVERS_STARTED[] = false # a system image may hold its builder's
    reset_drainer()
    @atomic PROCESS_POOL.pool = nothing
    atexit(close_pools_at_exit)
    return nothing
end

end
