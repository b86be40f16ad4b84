# Arrays of a pool show their contents, or else why those cannot be had.

const Shown = Union{InPool,PinnedArray}

# Downloads the tiles that Base's printing asks for, which under `:limit` are those at the corners.
struct Preview{T,N} <: AbstractArray{T,N}
    array::AbstractArray{T,N}
    dims::Dims{N}
    tiles::Dict{Dims{N},Array{T,N}}
end

Base.size(preview::Preview) = preview.dims

function Base.getindex(preview::Preview{T,N}, position::Vararg{Int,N}) where {T,N}
    extent = ntuple(axis -> axis <= 2 ? 32 : 1, Val(N))
    tile = get!(preview.tiles, fld1.(position, extent)) do
        starts = position .- mod1.(position, extent) .+ 1
        Array(subarray(preview.array, range.(starts, min.(starts .+ extent .- 1, preview.dims))...))
    end
    return tile[mod1.(position, extent)...]
end

function contents_of(io::IO, array::Shown)::Union{AbstractArray,String}
    T, N = eltype(array), ndims(array)
    try
        get(io, :limit, false) && length(array) > 1024 || return copyto!(Array{T}(undef, size(array)), array)
        preview = Preview{T,N}(array, size(array), Dict())
        first(preview) # Any refusal comes now, before something is printed.
        return preview
    catch error
        error isa Union{CLPoolError,ArgumentError} || rethrow()
        return error isa CLPoolError ? error.message : error.msg
    end
end

function Base.show(io::IO, array::Union{NoRow,InImage,PinnedArray})
    contents = contents_of(io, array)
    return contents isa String ? print(io, summary(array), " (", contents, ")") : show(io, contents)
end

function Base.show(io::IO, ::MIME"text/plain", array::Shown)
    contents = contents_of(io, array)
    summary(io, array)
    contents isa String && return print(io, " (", contents, ")")
    isempty(contents) && return nothing
    println(io, ":")
    compact = get(io, :compact, size(contents, 2) > 1)
    return Base.print_array(IOContext(io, :typeinfo => eltype(array), :compact => compact), contents)
end
