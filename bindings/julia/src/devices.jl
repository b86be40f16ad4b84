"""
    CLPool.Device

An OpenCL device, with the fields `name`, `platform`, `driver`, `kind` (`:cpu`, `:gpu`, `:accelerator`
or `:other`), `memory_bytes`, `max_buffer_bytes`, `alignment_bytes`, `shares_host_memory`,
`has_images` and `id` (its `cl_device_id`).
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
end

const DEVICE_KINDS =
    Dict(Lib.DEVICE_CPU => :cpu, Lib.DEVICE_GPU => :gpu, Lib.DEVICE_ACCELERATOR => :accelerator)

function Device(info::Lib.DeviceInfo)
    return Device(
        Lib.text(info.name), Lib.text(info.platform), Lib.text(info.driver),
        get(DEVICE_KINDS, info.kind, :other),
        info.memory_bytes, info.max_buffer_bytes, info.alignment_bytes,
        info.shares_host_memory != 0, info.has_images != 0, info.id,
    )
end

function Base.show(io::IO, device::Device)
    return print(io, "CLPool.Device(", repr(device.name), ", ", repr(device.kind), ")")
end

"""
    CLPool.devices() -> Vector{CLPool.Device}

The machine's OpenCL devices, any of which can be given to [`Pool`](@ref).
"""
function devices()::Vector{Device}
    count = Ref{UInt32}(0)
    stride = sizeof(Lib.DeviceInfo)
    checked(record -> Lib.device_list(C_NULL, 0, stride, count, record))
    infos = Vector{Lib.DeviceInfo}(undef, count[])
    checked(record -> Lib.device_list(infos, length(infos), stride, count, record))
    return map(Device, first(infos, count[]))
end
