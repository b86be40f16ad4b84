#!/usr/bin/env bash
# [FILE...]: clang-format and clang-tidy.
source "$(dirname "$0")/common.sh"

need_packages clang-format clang-tidy libclblast-dev libmpich-dev

select_files '*.[ch]' "$@"
status=0
printf '%s\n' "${FILES[@]}" | xargs -r clang-format --dry-run --Werror || status=1

build_quietly //third_party:jemalloc //third_party:xxhash
flags=(-std=c11 -D_GNU_SOURCE -DCL_TARGET_OPENCL_VERSION=120 -DCLPOOL_CHECKED -iquote . -Iinclude
    -isystem third_party/mpich/include -isystem bazel-bin/external/clpool_jemalloc/public
    -isystem "$(bazel info output_base 2>/dev/null)/external/clpool_xxhash")
select_files '*.c' "$@"
printf '%s\n' "${FILES[@]}" | xargs -r -P "$(nproc)" -I{} clang-tidy --quiet {} -- "${flags[@]}" 2>&1 |
    sed -E '/^[0-9]+ warnings? generated/d' || status=1
exit "$status"
