#!/usr/bin/env bash
# Pkg.add from a git URL into an empty depot, with the library in the unpacked .tar.gz.
# shellcheck source=tests/install/common.sh
source "$(dirname "$0")/common.sh"

need_julia
use_julia_depot "$PWD/depot"
unset CLPOOL_LIBRARY
julia=(julia --startup-file=no --project=.)

"${julia[@]}" -e 'using Pkg; Pkg.add(url=ARGS[1], subdir="bindings/julia")' "$SOURCE_URL"
cp "$ROOT/bindings/julia/examples/stream.jl" .
echo '@assert samefile(CLPool.library_path(), ARGS[1]) && startswith(pathof(CLPool), pwd())' >>stream.jl

# Through pkg-config, unless the system has a library of its own; then through the setting alone.
if ! /sbin/ldconfig -p | grep -q libclpool; then
    "${julia[@]}" stream.jl "$PREFIX/lib/libclpool.so.1"
fi
PKG_CONFIG_PATH='' CLPOOL_LIBRARY=$PREFIX "${julia[@]}" stream.jl "$PREFIX/lib/libclpool.so.1"
