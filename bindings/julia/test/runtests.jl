using CLPool
using Test

include("support.jl")

const FILES = [
    "header", "pools", "arrays", "copies", "images", "launches", "waiting", "collection", "interop",
    "leaks", "processes",
]

@testset "CLPool on $(Threads.nthreads()) threads" verbose = true begin
    @testset "$name" for name in (isempty(ARGS) ? FILES : ARGS)
        include("$name.jl")
    end
end
