# The other ways to make each kind of array. Each ends in `Kind{T,N}(pool, undef, dims)`.

pool_for(array::AbstractArray)::Pool = array isa InPool ? pool_of(array) : default_pool()

for kind in (:DeviceArray, :StagingArray, :Image)
    @eval begin
        function $kind{T}(pool::Pool, ::UndefInitializer, dims::NTuple{N,Integer}; options...) where {T,N}
            return $kind{T,N}(pool, undef, Dims{N}(dims); options...)
        end
        function $kind{T}(pool::Pool, ::UndefInitializer, dims::Integer...; options...) where {T}
            return $kind{T}(pool, undef, dims; options...)
        end
        function $kind{T,N}(pool::Pool, ::UndefInitializer, dims::NTuple{N,Integer}; options...) where {T,N}
            return $kind{T}(pool, undef, dims; options...)
        end
        function $kind{T,N}(pool::Pool, ::UndefInitializer, dims::Vararg{Integer,N}; options...) where {T,N}
            return $kind{T}(pool, undef, dims; options...)
        end

        function $kind{T,N}(pool::Pool, array::AbstractArray{<:Any,N}; options...) where {T,N}
            return copyto!($kind{T}(pool, undef, size(array); options...), array)
        end
        function $kind{T}(pool::Pool, array::AbstractArray; options...) where {T}
            return $kind{T,ndims(array)}(pool, array; options...)
        end
        function ($kind{T,N} where {T})(pool::Pool, array::AbstractArray{<:Any,N}; options...) where {N}
            return $kind{eltype(array)}(pool, array; options...)
        end
        $kind(pool::Pool, array::AbstractArray; options...) = $kind{eltype(array)}(pool, array; options...)

        function (::Type{A})(::UndefInitializer, dims::Union{Integer,Tuple}...; options...) where {A<:$kind}
            return A(default_pool(), undef, dims...; options...)
        end
        (::Type{A})(array::AbstractArray; options...) where {A<:$kind} = A(pool_for(array), array; options...)

        Base.convert(::Type{A}, array::AbstractArray) where {A<:$kind} = array isa A ? array : A(array)::A
    end
end

(::Type{DeviceVector{T}})(pool::Pool=default_pool()) where {T} = DeviceVector{T}(pool, undef, 0)
