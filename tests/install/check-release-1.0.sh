#!/usr/bin/env bash
# A program compiled against the header of release 1.0 runs on the installed shared library.
# shellcheck source=tests/install/common.sh
source "$(dirname "$0")/common.sh"

header=$ROOT/tests/abi/1.0/clpool.h
program=$ROOT/tests/abi/release_1_0.c
cc -Wall -Wextra -Werror -DCL_TARGET_OPENCL_VERSION=120 -iquote "$ROOT" "$program" -o released \
    "-L$PREFIX/lib" "-Wl,-rpath,$PREFIX/lib" -lclpool -lOpenCL

functions=$(sed -nE 's/^CLPOOL_API [^(]*\b(clpool_\w+)\(.*/\1/p' "$header")
structs=$(sed -nE 's/^typedef struct (clpool_\w+) \{/\1/p' "$header")
[[ -n $functions && -n $structs ]] || die "found no function or struct in the header, so this check is blind"
expect_none "the program leaves out these functions" \
    "$(grep -vxFf <(nm --undefined-only --format=just-symbols released) <<<"$functions")"
expect_none "the program does not fence these structs" \
    "$(grep -vxFf <(grep -oP '(SIZED|ENTRIES)\(\Kclpool_\w+' "$program") <<<"$structs")"

./released
