#!/usr/bin/env bash
# NAME [ARG...]: runs one of the programs in examples/.
source "$(dirname "$0")/common.sh"

name=${1:-}
if [[ ! -f examples/$name.c && ! -f examples/$name.cpp ]]; then
    names=$(grep -l '^int main' examples/*.{c,cpp} | sed -E 's|.*/(.*)\..*|\1|' | paste -sd ' ')
    die "${name:+no example \"$name\"; }name one of: $names"
fi
shift

case $name in
boost_compute)
    need_packages libboost-dev
    run_program //examples:boost_compute "$@"
    ;;
clblast)
    need_packages libclblast-dev
    run_program //examples:clblast "$@"
    ;;
halo)
    need_packages mpich libmpich-dev
    program=$(built_program //examples:halo)
    launcher=$(mpi_launcher)
    cd "$CALLER_DIR"
    for ranks in 2 4; do
        "$launcher" -n "$ranks" "$program" "$@"
    done
    ;;
*)
    run_program "//examples:$name" "$@"
    ;;
esac
