#!/usr/bin/env bash
# [FILE...]: rewrites C and Bazel files in the layout that the linters ask for.
source "$(dirname "$0")/common.sh"

need_packages clang-format
select_files '*.[ch]' "$@"
printf '%s\n' "${FILES[@]}" | xargs -r clang-format -i

select_files "$BAZEL_FILES" "$@"
if ((${#FILES[@]} > 0)) && prefix=$(need_conda buildifier buildifier); then
    "$prefix/bin/buildifier" "${FILES[@]}"
fi
