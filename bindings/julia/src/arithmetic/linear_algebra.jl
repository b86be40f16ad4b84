# Vector spaces: scaling as broadcasts, and inner products and norms as reductions.

LinearAlgebra.rmul!(x::DeviceArray, a::Number) = x .*= a
LinearAlgebra.lmul!(a::Number, x::DeviceArray) = x .= a .* x
LinearAlgebra.axpy!(a::Number, x::DeviceArray, y::DeviceArray) = y .+= a .* reshape_like(x, y)
LinearAlgebra.axpby!(a::Number, x::DeviceArray, b::Number, y::DeviceArray) =
    y .= a .* reshape_like(x, y) .+ b .* y

reshape_like(x::AbstractArray, y::AbstractArray) = size(x) == size(y) ? x : reshape(x, size(y))

# LinearAlgebra would wrap these in a closure.
for (Kind, flip) in ((Adjoint, adjoint), (Transpose, transpose))
    Row = Kind{<:Number,<:DeviceVector}
    @eval begin
        Base.:+(a::$Row, b::$Row) = $flip(parent(a) + parent(b))
        Base.:-(a::$Row, b::$Row) = $flip(parent(a) - parent(b))
        Base.:*(a::Number, b::$Row) = $flip($flip(a) * parent(b))
        Base.:*(a::$Row, b::Number) = b * a
        Base.:/(a::$Row, b::Number) = $flip(parent(a) / $flip(b))
    end
end

function inner_product(a::AbstractArray, b::AbstractArray)
    length(a) == length(b) ||
        throw(DimensionMismatch("cannot take `dot` of $(length(a)) and $(length(b)) elements"))
    return map_reduce(+, broadcasted(dot, a, reshape_like(b, a)))
end

LinearAlgebra.dot(a::NoTranspose, b::NoTranspose) = inner_product(a, b)
LinearAlgebra.dot(a::NoTranspose, b::Union{AnyDeviceArray,StridedArray}) = inner_product(a, b)
LinearAlgebra.dot(a::Union{AnyDeviceArray,StridedArray}, b::NoTranspose) = inner_product(a, b)

function LinearAlgebra.norm(array::AnyDeviceArray, p::Real=2)
    is_numeric(eltype(array)) || refuse_function(norm, Type[typeof(array)])
    R = float(real(eltype(array)))
    isempty(array) && return zero(R)
    p == 0 && return R(count(!iszero, array))
    T = promote_type(R, Float32)
    widened = broadcasted(eltype(array) <: Complex ? Complex{T} : T, array)
    sizes = broadcasted(abs, widened)
    p == 1 && return R(map_reduce(+, sizes))
    if p == 2
        squares = map_reduce(+, broadcasted(abs2, widened))
        length(array) * floatmin(T) / eps(T) < squares < Inf && return R(sqrt(squares))
    end
    # The powers of elements that are scaled by the largest neither overflow nor all vanish.
    scale = map_reduce(p > 0 ? max : min, sizes)
    (isinf(p) || !(0 < scale < Inf)) && return R(scale)
    return R(scale * map_reduce(+, broadcasted(^, broadcasted(/, sizes, scale), T(p)))^inv(T(p)))
end

# LinearAlgebra's method would loop over the elements if one of them is not finite.
function Base.isapprox(
    a::AnyDeviceArray, b::AnyDeviceArray;
    atol::Real=0, rtol::Real=Base.rtoldefault(eltype(a), eltype(b), atol), nans::Bool=false,
    norm::Function=norm,
)::Bool
    distance = with_temporary(norm, a - b)
    isfinite(distance) && return distance <= (iszero(rtol) ? atol : max(atol, rtol * max(norm(a), norm(b))))
    T = float(real(promote_type(eltype(a), eltype(b))))
    is_near = @. abs(a - b) <= max($(T(atol)), $(T(rtol)) * max(abs(a), abs(b))) && isfinite(a - b)
    return with_temporary(is_near -> all(is_near .|= (a .== b) .| (nans .& isnan.(a) .& isnan.(b))), is_near)
end
