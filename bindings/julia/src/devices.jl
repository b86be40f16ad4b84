"""
    CLPool.Device

An OpenCL device, with the fields `name`, `platform`, `driver`, `kind` (`:cpu`, `:gpu`, `:accelerator`
or `:other`), `memory_bytes`, `max_buffer_bytes`, `alignment_bytes`, `shares_host_memory`,
`has_images`, `id` (its `cl_device_id`), `compute_units`, `has_double`, `has_half` (for arithmetic),
`has_spirv`, `local_bytes` (of a work-group), `constant_bytes` (of an argument) and `max_group_size`.
"""
struct Device
    name::String
    platform::String
    driver::String
    kind::Symbol
    memory_bytes::Int
    max_buffer_bytes::Int
    alignment_bytes::Int
    shares_host_memory::Bool
    has_images::Bool
    id::Ptr{Cvoid}
    compute_units::Int
    has_double::Bool
    has_half::Bool
    has_spirv::Bool
    local_bytes::Int
    constant_bytes::Int
    max_group_size::Int
end

const DEVICE_KINDS =
    Dict(Lib.DEVICE_CPU => :cpu, Lib.DEVICE_GPU => :gpu, Lib.DEVICE_ACCELERATOR => :accelerator)

function Device(info::Lib.DeviceInfo)
    return Device(
        Lib.text(info.name), Lib.text(info.platform), Lib.text(info.driver),
        get(DEVICE_KINDS, info.kind, :other),
        info.memory_bytes, info.max_buffer_bytes, info.alignment_bytes,
        info.shares_host_memory != 0, info.has_images != 0, info.id,
        info.compute_units, info.has_double != 0, info.has_half != 0, info.has_spirv != 0,
        info.local_bytes, info.constant_bytes, info.max_group_size,
    )
end

function Base.show(io::IO, device::Device)
    return print(io, "CLPool.Device(", repr(device.name), ", ", repr(device.kind), ")")
end

const DRIVERS_STARTED = Threads.Atomic{Bool}(false)

# Threads stop for a collection by taking SIGSEGV, and a driver may hold that signal's handler until the
# first listing returns. Only once, since `GC.gc()` does nothing on any thread meanwhile.
function start_drivers()::Nothing
    DRIVERS_STARTED[] && return nothing
    Lib.load() # it may yield, and a pause belongs to its thread
    disable_sigint() do
        was_enabled = GC.enable(false)
        Lib.device_list(C_NULL, 0, sizeof(Lib.DeviceInfo), Ref{UInt32}(0), C_NULL)
        GC.enable(was_enabled)
    end
    DRIVERS_STARTED[] = true
    return nothing
end

"""
    CLPool.devices() -> Vector{CLPool.Device}

The machine's OpenCL devices, any of which can be given to [`Pool`](@ref).
"""
function devices()::Vector{Device}
    start_drivers()
    count = Ref{UInt32}(0)
    stride = sizeof(Lib.DeviceInfo)
    checked(record -> Lib.device_list(C_NULL, 0, stride, count, record))
    infos = Vector{Lib.DeviceInfo}(undef, count[])
    checked(record -> Lib.device_list(infos, length(infos), stride, count, record))
    return map(Device, first(infos, count[]))
end
