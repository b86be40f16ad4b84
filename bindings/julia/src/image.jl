"""
    Image{T}([pool], undef, width, height[, depth]; normalized=false, label)
    Image([pool], array; normalized=false, label)

A pooled 2D or 3D OpenCL image. The pixel `T` is an integer of 8 to 32 bits, `Float16` or `Float32`, or
an `NTuple` of 2 or 4 of them. With `normalized`, kernels see 8- and 16-bit integers as floats.

It supports `size`, `similar`, `copy`, `copyto!`, `fill!`, `Array` and [`free!`](@ref). A `view` with
a range for each dimension selects a box to copy or fill.
"""
mutable struct Image{T,N} <: ResourceArray{T,N}
    handle::Handle
    const pool::Pool
    const dims::Dims{N}
    const normalized::Bool

    function Image{T,N}(
        pool::Pool, ::UndefInitializer, dims::Dims{N}; normalized::Bool=false, label::AbstractString=""
    ) where {T,N}
        format, site = image_format(T, dims, normalized), label_here(label, pool)
        image = owning(new{T,N}(NO_HANDLE, pool, dims, normalized))
        GC.@preserve site acquire(pool, total_bytes(element_count(dims), element_bytes(T))) do record
            Lib.image_acquire(pool, format, Lib.NO_WAIT, c_string(site), Into(image), record)
        end
        return image
    end
end

function image_format(::Type{T}, dims::Dims, normalized::Bool)::Lib.ImageFormat where {T}
    length(dims) in (2, 3) || throw(ArgumentError("an image has 2 or 3 dimensions, not $(length(dims))"))
    all(>(0), dims) || throw(ArgumentError("an image's dimensions must be positive, not $dims"))
    lanes, channel_type = divrem(element_code(T), 256)
    channel_type == Lib.RECORD && throw(ArgumentError("a pixel is a number or a tuple of 2 or 4, not $T"))
    return Lib.ImageFormat(;
        channel_type, channels=max(lanes, 1), normalized, width=dims[1], height=dims[2], depth=get(dims, 3, 0)
    )
end

Base.similar(image::Image{T}) where {T} = Image{T}(image.pool, undef, size(image); image.normalized)

const ADDRESSING_MODES = (
    clamp_to_edge=Lib.ADDRESS_CLAMP_TO_EDGE, clamp=Lib.ADDRESS_CLAMP, none=Lib.ADDRESS_NONE,
    repeat=Lib.ADDRESS_REPEAT, mirrored_repeat=Lib.ADDRESS_MIRRORED_REPEAT,
)
const FILTERS = (nearest=Lib.FILTER_NEAREST, linear=Lib.FILTER_LINEAR)

"""
    Sampler([pool]; normalized_coordinates=false, addressing=:clamp_to_edge, filter=:nearest, label)

How a kernel reads an [`Image`](@ref): the argument for a `sampler_t`. `filter` is `:nearest` or
`:linear`. `addressing` is `:clamp_to_edge`, `:clamp` (to the border colour) or `:none`; with normalized
coordinates also `:repeat` or `:mirrored_repeat`.
"""
mutable struct Sampler <: Resource
    handle::Handle
    const pool::Pool

    function Sampler(
        pool::Pool;
        normalized_coordinates::Bool=false,
        addressing::Symbol=:clamp_to_edge,
        filter::Symbol=:nearest,
        label::AbstractString="",
    )
        mode = Lib.SamplerMode(;
            normalized_coordinates,
            addressing=option_code(ADDRESSING_MODES, "addressing", addressing),
            filter=option_code(FILTERS, "filter", filter),
        )
        site = label_here(label, pool)
        sampler = owning(new(NO_HANDLE, pool))
        GC.@preserve site persist(pool) do record
            Lib.sampler_acquire(pool, mode, c_string(site), Into(sampler), record)
        end
        return sampler
    end
end

Sampler(; keywords...) = Sampler(default_pool(); keywords...)

free!(sampler::Sampler)::Nothing = release(sampler)

Base.show(io::IO, sampler::Sampler) = print(io, "Sampler(", sampler.pool, ")")
