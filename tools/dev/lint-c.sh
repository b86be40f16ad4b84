#!/usr/bin/env bash
# [FILE...]: clang-format and clang-tidy, on C and C++.
source "$(dirname "$0")/common.sh"

need_packages clang-format clang-tidy libboost-dev libclblast-dev libgtest-dev libmpich-dev

select_files '*.[ch]|*.[ch]pp' "$@"
status=0
printf '%s\n' "${FILES[@]}" | xargs -r clang-format --dry-run --Werror || status=1

# tidy OPTION...: runs clang-tidy on each of FILES. The options after `--` are the compiler's.
tidy() {
    printf '%s\n' "${FILES[@]}" |
        xargs -r -P "$(nproc)" -I{} clang-tidy --quiet {} "$@" -DCL_TARGET_OPENCL_VERSION=120 -Iinclude 2>&1 |
        sed -E '/^[0-9]+ warnings? generated/d'
}

build_quietly //third_party:jemalloc //third_party:xxhash
select_files '*.c' "$@"
tidy -- -std=c11 -D_GNU_SOURCE -DCLPOOL_CHECKED -iquote . \
    -isystem third_party/mpich/include -isystem bazel-bin/external/clpool_jemalloc/public \
    -isystem "$(bazel info output_base 2>/dev/null)/external/clpool_xxhash" || status=1

# The analyzer is slow inside GoogleTest and Boost, and the other two checks forbid GoogleTest's idioms.
select_files '*.cpp' "$@"
tidy '--checks=-clang-analyzer-*,-cert-err58-cpp,-misc-non-private-member-variables-in-classes' -- -std=c++17 || status=1
exit "$status"
