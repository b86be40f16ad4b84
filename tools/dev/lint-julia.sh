#!/usr/bin/env bash
# Julia's own checks: syntax, ambiguities, type parameters, undefined names, docstrings, inference; and layout.
source "$(dirname "$0")/common.sh"

need_julia
select_files '*.jl'
julia --startup-file=no --depwarn=error --project=bindings/julia bindings/julia/test/lint.jl "${FILES[@]}"
