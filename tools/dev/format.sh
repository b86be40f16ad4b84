#!/usr/bin/env bash
# [FILE...]: rewrites C, C++, Haskell and Bazel files in the layout that the linters ask for.
source "$(dirname "$0")/common.sh"

need_packages clang-format
select_files '*.[ch]|*.[ch]pp' "$@"
printf '%s\n' "${FILES[@]}" | xargs -r clang-format -i

select_files '*.hs' "$@"
if ((${#FILES[@]} > 0)); then
    need_packages ormolu
    ormolu --mode inplace "${FILES[@]}"
fi

select_files "$BAZEL_FILES" "$@"
if ((${#FILES[@]} > 0)) && prefix=$(need_conda buildifier buildifier); then
    "$prefix/bin/buildifier" "${FILES[@]}"
fi
