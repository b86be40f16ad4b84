# Descriptors default to zero with their size set. Structs that the library fills come from `blank`.

const Name = NTuple{MAX_NAME,UInt8}
const Triple = NTuple{3,UInt64}

# Mutable and uninitialised, so that a call can keep one on its stack at no cost.
mutable struct Error
    status::Status
    cl_code::Int32
    argument::Int32
    message::NTuple{MAX_MESSAGE,UInt8}
    Error() = new()
end

struct DeviceInfo
    size::UInt32
    kind::UInt32
    shares_host_memory::UInt32
    has_images::UInt32
    memory_bytes::UInt64
    max_buffer_bytes::UInt64
    alignment_bytes::UInt64
    id::Ptr{Cvoid}
    name::Name
    platform::Name
    driver::Name
    compute_units::UInt32
    has_double::UInt32
    has_half::UInt32
    has_spirv::UInt32
    local_bytes::UInt64
    constant_bytes::UInt64
    max_group_size::UInt64
end

@kwdef struct Config
    size::UInt32 = sizeof(Config)
    debug::UInt32 = 0
    transfer::UInt32 = 0
    workers::UInt32 = 0
    device::Ptr{UInt8} = C_NULL
    device_id::Ptr{Cvoid} = C_NULL
    context::Ptr{Cvoid} = C_NULL
    budget::UInt64 = 0
    staging_budget::UInt64 = 0
    ring_bytes::UInt64 = 0
    max_operations::UInt64 = 0
    max_copied_bytes::UInt64 = 0
    cache::Ptr{UInt8} = C_NULL
    trace::Ptr{UInt8} = C_NULL
    label::Ptr{UInt8} = C_NULL
    compute_streams::UInt64 = 0
    spill_budget::UInt64 = 0
    trim_delay_ms::UInt64 = 0
    allocation_trace::Ptr{UInt8} = C_NULL
    registered_budget::UInt64 = 0
    timing::UInt64 = 0
    max_lent_bytes::UInt64 = 0
end

struct PoolInfo
    size::UInt32
    status::Status
    transfer::UInt32
    debug::UInt32
    token_fd::Int32
    reserved::UInt32
    context::Ptr{Cvoid}
    device_id::Ptr{Cvoid}
end

struct BufferInfo
    size::UInt32
    type::ElementType
    count::UInt64
    offset_bytes::UInt64
    capacity_bytes::UInt64
end

@kwdef struct ImageFormat
    size::UInt32 = sizeof(ImageFormat)
    channel_type::ElementType = 0
    channels::UInt32 = 0
    normalized::UInt32 = 0
    width::UInt64 = 0
    height::UInt64 = 0
    depth::UInt64 = 0
end

@kwdef struct SamplerMode
    size::UInt32 = sizeof(SamplerMode)
    normalized_coordinates::UInt32 = 0
    addressing::UInt32 = 0
    filter::UInt32 = 0
end

@kwdef struct Submit
    size::UInt32 = sizeof(Submit)
    flags::UInt32 = 0
    token::Ptr{Cvoid} = C_NULL
    release::Ptr{Cvoid} = C_NULL
    label::Ptr{UInt8} = C_NULL
    wait_events::Ptr{Ptr{Cvoid}} = C_NULL
    wait_event_count::UInt64 = 0
end

@kwdef struct Host
    size::UInt32 = sizeof(Host)
    flags::UInt32 = 0
    type::ElementType = 0
    reserved::UInt32 = 0
    data::Ptr{Cvoid} = C_NULL
    count::UInt64 = 0
    staging::Handle = NO_HANDLE
end

@kwdef struct Rect
    size::UInt32 = sizeof(Rect)
    reserved::UInt32 = 0
    buffer::Handle = NO_HANDLE
    image::Handle = NO_HANDLE
    host::Ptr{Host} = C_NULL
    origin::Triple = (0, 0, 0)
    row_pitch::UInt64 = 0
    slice_pitch::UInt64 = 0
end

@kwdef struct Source
    size::UInt32 = sizeof(Source)
    reserved::UInt32 = 0
    text::Ptr{UInt8} = C_NULL
    path::Ptr{UInt8} = C_NULL
    options::Ptr{UInt8} = C_NULL
    log::Ptr{UInt8} = C_NULL
    log_capacity::UInt64 = 0
    spirv::Ptr{Cvoid} = C_NULL
    binary::Ptr{Cvoid} = C_NULL
    bytes::UInt64 = 0
end

struct KernelInfo
    size::UInt32
    parameter_count::UInt32
    max_group_size::UInt64
    required_group_size::Triple
    name::Name
    preferred_group_multiple::UInt64
    local_bytes::UInt64
end

struct ParameterInfo
    size::UInt32
    kind::UInt32
    access::UInt32
    type::ElementType
    name::Name
    type_name::Name
    element_bytes::UInt32
end

@kwdef struct Footprint
    size::UInt32 = sizeof(Footprint)
    reserved::UInt32 = 0
    read_offset::UInt64 = 0
    read_count::UInt64 = 0
    write_offset::UInt64 = 0
    write_count::UInt64 = 0
end

@kwdef struct Arg
    kind::UInt32 = 0
    access::UInt32 = 0
    type::ElementType = 0
    flags::UInt32 = 0
    handle::Handle = NO_HANDLE
    data::Ptr{Cvoid} = C_NULL
    count::UInt64 = 0
end

struct Range
    size::UInt32
    dimensions::UInt32
    var"global"::Triple
    var"local"::Triple
    offset::Triple
    flags::UInt32
    reserved::UInt32
end

struct Times
    size::UInt32
    reserved::UInt32
    upload_ns::UInt64
    kernel_ns::UInt64
    download_ns::UInt64
    copy_ns::UInt64
    started_ns::UInt64
    ended_ns::UInt64
end

struct Record
    token::Ptr{Cvoid}
    status::Status
    reserved::UInt32
end

@kwdef struct LoanItem
    handle::Handle = NO_HANDLE
    access::UInt32 = 0
    reserved::UInt32 = 0
    memory::Ptr{Cvoid} = C_NULL
    offset_bytes::UInt64 = 0
end

struct Stats
    size::UInt32
    workers::UInt32
    budget::UInt64
    reserved_bytes::UInt64
    live_bytes::UInt64
    cached_bytes::UInt64
    retiring_bytes::UInt64
    requested_bytes::UInt64
    peak_reserved_bytes::UInt64
    peak_requested_bytes::UInt64
    hits::UInt64
    busy_hits::UInt64
    misses::UInt64
    evictions::UInt64
    staging_live_bytes::UInt64
    staging_reserved_bytes::UInt64
    ring_bytes::UInt64
    memory_objects_created::UInt64
    operations::UInt64
    operations_in_flight::UInt64
    uploaded_bytes::UInt64
    downloaded_bytes::UInt64
    stalls::UInt64
    programs_compiled::UInt64
    programs_loaded::UInt64
    streams::UInt64
    device_allocations::UInt64
    moved_bytes::UInt64
    spill_budget::UInt64
    spilled_bytes::UInt64
    spill_reserved_bytes::UInt64
    written_back_bytes::UInt64
    fetched_bytes::UInt64
    bounce_bytes::UInt64
    host_bytes::UInt64
    registered_budget::UInt64
    registered_bytes::UInt64
    staged_bytes::UInt64
    pinned_bytes::UInt64
    wrapped_bytes::UInt64
    merged_launches::UInt64
    upload_ns::UInt64
    kernel_ns::UInt64
    download_ns::UInt64
    copy_ns::UInt64
end

struct Leaks
    size::UInt32
    reserved::UInt32
    pools::UInt64
    buffers::UInt64
    images::UInt64
    samplers::UInt64
    staging_regions::UInt64
    kernels::UInt64
    operations::UInt64
    mappings::UInt64
    loans::UInt64
    tokens::UInt64
    registrations::UInt64
    mems::UInt64
end

# A zeroed struct with its size set.
@inline function blank(::Type{T})::Base.RefValue{T} where {T}
    box = Ref{T}()
    GC.@preserve box begin
        address = Base.unsafe_convert(Ptr{T}, box)
        Libc.memset(address, 0, sizeof(T))
        unsafe_store!(Ptr{UInt32}(address), sizeof(T))
    end
    return box
end

function text(name::Name)::String
    box = Ref(name)
    return GC.@preserve box unsafe_string(Ptr{UInt8}(pointer_from_objref(box)))
end
