# A vector that changes its length becomes a view of its `storage`, which may have room to spare.

function set_length!(vector::DeviceVector{T}, count::Int, capacity::Int) where {T}
    @assert count <= capacity
    if vector.storage === nothing
        vector.storage = buffer_view(vector, 0, T, size(vector))
    end
    old = vector.storage::DeviceVector{T}
    storage = count <= length(old) ? old : copyto!(similar(vector, capacity), vector)
    with_temporary(buffer_view(storage, 0, T, (count,))) do resized
        disable_sigint() do
            vector.handle, resized.handle = resized.handle, vector.handle
            vector.dims, vector.storage = resized.dims, storage
            vector.memory, vector.offset_bytes = resized.memory, resized.offset_bytes
        end
    end
    storage === old || free!(old)
    return vector
end

function Base.resize!(vector::DeviceVector, count::Integer)
    count >= 0 || throw(ArgumentError("a vector cannot be resized to $count elements"))
    return count == length(vector) ? vector : set_length!(vector, Int(count), Int(count))
end

Base.empty!(vector::DeviceVector) = resize!(vector, 0)

function append_array!(vector::DeviceVector, items::AbstractArray)
    before, count = length(vector), length(items)
    # Growth by half keeps a series of small appends linear in time.
    set_length!(vector, before + count, max(before + count, before + before ÷ 2))
    try
        return copyto!(vector, before + 1, items, firstindex(items), count)
    catch
        resize!(vector, before)
        rethrow()
    end
end

function Base.append!(vector::DeviceVector{T}, items::Any) where {T}
    return append_array!(vector, items isa AbstractArray ? items : collect(T, items))
end

Base.push!(vector::DeviceVector{T}, item::Any) where {T} = append_array!(vector, T[item])
Base.push!(vector::DeviceVector{T}, items::Any...) where {T} = append_array!(vector, T[items...])
