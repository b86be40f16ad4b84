# Writes the OpenCL C for array expressions. It runs once for each kernel, so Julia only interprets it.
module Translation

Base.Experimental.@compiler_options compile = min optimize = 0 infer = false

using LinearAlgebra: dot
using ..CLPool: C_SCALARS, Lib, Scalar, element_bytes, element_code, is_numeric, scalar_code
using ..CLPool: Affine, Constant, Input, Load, Node, Walk, has_unit_stride, passed_axes
using ..CLPool: quotient, refuse_function, remainder, repeated_load!

@nospecialize

include("terms.jl")
include("formulas.jl")
include("functions.jl")
include("sources.jl")

end
