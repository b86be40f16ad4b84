#!/usr/bin/env bash
# --prefix DIR: installs the headers, both libraries, and the pkg-config and CMake files.
source "$(dirname "$0")/common.sh"

case "$#:${1:-}" in
2:--prefix) prefix=$2 ;;
1:--prefix=*) prefix=${1#--prefix=} ;;
*) prefix= ;;
esac
[[ -n $prefix ]] || die "usage: ./dev install --prefix DIR"
prefix=$(from_caller "$prefix")

build_quietly //:libclpool.a //:libclpool.so.1 //:LICENSE.{jemalloc,xxhash}
sh tools/package/install.sh bazel-bin "$prefix"
