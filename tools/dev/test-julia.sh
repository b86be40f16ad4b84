#!/usr/bin/env bash
# [NAME...]: Pkg.test(): bindings/julia/test/NAME.jl on 1 and 4 threads, or all, shared between the two.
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

# Most files do the same on any number of threads, so a whole run gives each of those to one side. That side
# counts no allocations, and so need not wait for Julia's optimiser.
declare -A names=([1]=$* [4]=$*) optimisation=([1]=2 [4]=2)
if (($# == 0)); then
    on_one='header arrays copies images interface arithmetic functions'
    names[1]="$on_one waiting collection" optimisation[1]=0
    names[4]=$(basename -s .jl bindings/julia/test/*.jl | grep -vxE "runtests|support|lint|${on_one// /|}")
fi

# Side by side, since most of the time goes to compiling. Bounds checks stay as users have them, so that the
# allocation counts and the precompiled code are theirs.
declare -A runs
for threads in 1 4; do
    CLPOOL_CACHE=$scratch/cache-$threads timeout -k 10 900 "${julia[@]}" -e '
        using Pkg
        julia_args = ["--check-bounds=auto", "-t", ARGS[1], "-O" * ARGS[2]]
        Pkg.test("CLPool"; julia_args, test_args=String.(split(ARGS[3])))
    ' "$threads" "${optimisation[$threads]}" "${names[$threads]}" >"$scratch/$threads.log" 2>&1 &
    runs[$threads]=$!
done

passed=() failed=()
for threads in 1 4; do
    if wait "${runs[$threads]}"; then passed+=("$scratch/$threads.log"); else failed+=("$scratch/$threads.log"); fi
done
sed -E '/^ +(Status `|\[[0-9a-f]{8}\] )/d' "${passed[@]}" "${failed[@]}"
((${#failed[@]} == 0))
