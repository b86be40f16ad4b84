#!/usr/bin/env bash
# [streams|temporaries]: the Haskell binding's targets, as build/haskell-bench, which needs only OpenCL and libc.
source "$(dirname "$0")/common.sh"

program=$ROOT/build/haskell-bench
work=$ROOT/build/haskell-bench.objects
build_haskell

# The linker takes each library from the first folder that has it in any form.
mkdir -p "$work"
ln -sf "$PREFIX/lib/libclpool.a" "$(cc -print-file-name=libgmp.a)" "$(cc -print-file-name=libffi.a)" "$work"
rm -f "$program"
cabal exec -v0 --offline -- ghc -v0 -O -threaded -rtsopts -outputdir "$work" -L"$work" -optl-lOpenCL -optl-s \
    -ibench bench/Main.hs bench/stream_loop.c -o "$program"
"$program" "$@"
