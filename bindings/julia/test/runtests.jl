using CLPool
using Test

include("support.jl")

const NO_TESTS = ["lint", "runtests", "support"]
const FILES = setdiff(chopsuffix.(filter(endswith(".jl"), readdir(@__DIR__)), ".jl"), NO_TESTS)

@testset "CLPool on $(Threads.nthreads()) threads" verbose = true begin
    @testset "$name" for name in (isempty(ARGS) ? FILES : ARGS)
        include("$name.jl")
    end
end
