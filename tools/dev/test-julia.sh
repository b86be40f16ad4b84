#!/usr/bin/env bash
# [NAME...]: Pkg.test() on 1 and 4 threads: bindings/julia/test/NAME.jl, or all.
source "$(dirname "$0")/common.sh"

for name; do
    [[ -f bindings/julia/test/$name.jl ]] || die "bindings/julia/test has no $name.jl"
done
need_julia
need_local_install
export CLPOOL_LIBRARY=$PREFIX

# Bounds checks stay as users have them, so that the allocation counts and the precompiled code are theirs.
test_on_threads() {
    julia --startup-file=no -e '
        using Pkg
        Pkg.activate(; temp=true, io=devnull)
        Pkg.develop(; path="bindings/julia", io=devnull)
        Pkg.test("CLPool"; julia_args=["--check-bounds=auto", "--threads=$(ARGS[1])"], test_args=ARGS[2:end])' "$@"
}

run_step "Julia on 1 thread" test_on_threads 1 "$@"
run_step "Julia on 4 threads" test_on_threads 4 "$@"
report_steps
