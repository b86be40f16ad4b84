#!/usr/bin/env bash
# [NAME...]: Pkg.test() on 1 and 4 threads: bindings/julia/test/NAME.jl, or all.
source "$(dirname "$0")/common.sh"

for name; do
    [[ -f bindings/julia/test/$name.jl ]] || die "bindings/julia/test has no $name.jl"
done
need_julia
need_local_install
export CLPOOL_LIBRARY=$PREFIX

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
julia=(julia --startup-file=no --project="$scratch")
"${julia[@]}" -e 'using Pkg; Pkg.develop(; path="bindings/julia", io=devnull); using CLPool'

# Side by side, since most of the time goes to compiling. Bounds checks stay as users have them, so that the
# allocation counts and the precompiled code are theirs.
declare -A runs
for threads in 1 4; do
    CLPOOL_CACHE=$scratch/cache-$threads timeout -k 10 900 "${julia[@]}" -e '
        using Pkg
        Pkg.test("CLPool"; julia_args=["--check-bounds=auto", "-t", ARGS[1]], test_args=ARGS[2:end])
    ' "$threads" "$@" >"$scratch/$threads.log" 2>&1 &
    runs[$threads]=$!
done

passed=() failed=()
for threads in 1 4; do
    if wait "${runs[$threads]}"; then passed+=("$scratch/$threads.log"); else failed+=("$scratch/$threads.log"); fi
done
sed -E '/^ +(Status `|\[[0-9a-f]{8}\] )/d' "${passed[@]}" "${failed[@]}"
((${#failed[@]} == 0))
