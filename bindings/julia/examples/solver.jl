# Solves A x = b by conjugate gradients. Each line of the loop is one kernel.
using CLPool
using LinearAlgebra: dot, norm

# A has 2.01 on its diagonal and -1 beside it. The vector comes with a zero before it and one after it.
function multiply!(product::AbstractVector, padded::AbstractVector)
    return @views product .= 2.01f0 .* padded[2:(end - 1)] .- padded[1:(end - 2)] .- padded[3:end]
end

multiply(x::AbstractVector) = multiply!(similar(x), [0; x; 0])

function conjugate_gradients(b::AbstractVector; steps::Int)
    x, r, q, padded = zero(b), copy(b), similar(b), [0; b; 0]
    p = @view padded[2:(end - 1)]
    squares = dot(r, r)
    for _ in 1:steps
        multiply!(q, padded)
        α = squares / dot(p, q)
        x .+= α .* p
        r .-= α .* q
        squares, before = dot(r, r), squares
        p .= r .+ (squares / before) .* p
    end
    return x
end

solution = DeviceArray(rand(Float32, 2^18))
x = conjugate_gradients(multiply(solution); steps=150)

@assert norm(x - solution) < 1f-4 * norm(solution)
println("solved for ", length(x), " unknowns")
