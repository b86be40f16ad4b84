# Arrays of a pool show their contents, or else why those cannot be had.

const Shown = Union{OnDevice,PinnedArray}

function contents_of(array::Shown)::Union{Array,String}
    try
        return copyto!(Array{eltype(array)}(undef, size(array)), array)
    catch error
        error isa Union{CLPoolError,ArgumentError} || rethrow()
        return error isa CLPoolError ? error.message : error.msg
    end
end

function Base.show(io::IO, array::Shown)
    contents = contents_of(array)
    return contents isa String ? print(io, summary(array), " (", contents, ")") : show(io, contents)
end

function Base.show(io::IO, ::MIME"text/plain", array::Shown)
    contents = contents_of(array)
    summary(io, array)
    contents isa String && return print(io, " (", contents, ")")
    isempty(contents) && return nothing
    println(io, ":")
    compact = get(io, :compact, size(contents, 2) > 1)
    return Base.print_array(IOContext(io, :typeinfo => eltype(array), :compact => compact), contents)
end
