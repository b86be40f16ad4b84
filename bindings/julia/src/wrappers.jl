# The arrays that Base and LinearAlgebra wrap around those of a pool.

const DeviceView{T,N} = SubArray{T,N,<:ResourceArray}
const OnDevice{T,N} = Union{ResourceArray{T,N},DeviceView{T,N}}
const InImage{T,N} = Union{Image{T,N},SubArray{T,N,<:Image}}

const Reshaped{P} = Base.ReshapedArray{<:Any,<:Any,<:P}
const Indexed{P} = Union{SubArray{<:Any,<:Any,<:P},Reshaped{P},PermutedDimsArray{<:Any,<:Any,<:Any,<:Any,<:P}}
const Flipped{P} = Union{Adjoint{<:Any,<:P},Transpose{<:Any,<:P}}
const Wrapped{P} = Union{Indexed{P},Flipped{P}}

# Dispatch cannot follow wrappers to any depth. The third is for linear views, which wrap a reshape.
const Shallow = Union{DeviceArray,Wrapped{DeviceArray}}
const Wrapper = Union{Wrapped{Shallow},SubArray{<:Any,<:Any,<:Reshaped{Wrapped{DeviceArray}}}}
const AnyDeviceArray = Union{DeviceArray,Wrapper}

# These leave out what LinearAlgebra has methods of its own for: all transposes, and those of vectors.
const NoTranspose = Union{DeviceArray,Indexed{Shallow},SubArray{<:Any,<:Any,<:Reshaped{Wrapped{DeviceArray}}}}
const NoRow = Union{NoTranspose,Flipped{Union{DeviceMatrix,SubArray{<:Any,2,<:DeviceArray}}}}

const InPool = Union{AnyDeviceArray,InImage}

# The array that owns the memory behind a wrapper, on the host too.
root_of(array::Union{Wrapped{AbstractArray},Base.ReinterpretArray}) = root_of(parent(array))
root_of(array::AbstractArray) = array

pool_of(array::AbstractArray)::Pool = root_of(array).pool

Base.similar(array::ResourceArray, ::Type{T}, dims::Dims) where {T} = DeviceArray{T}(array.pool, undef, dims)

Base.copy(array::InPool) = copyto!(similar(array), array)
