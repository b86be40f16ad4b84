#!/usr/bin/env bash
# [FILE...]: buildifier.
source "$(dirname "$0")/common.sh"

if ! prefix=$(need_conda buildifier buildifier); then
    [[ ${CI:-} != true ]] || die "buildifier could not be installed"
    echo "SKIPPED: the Bazel files were not linted, as buildifier could not be installed"
    exit
fi
select_files "$BAZEL_FILES" "$@"
# The native-* warnings ask for rule sets that would have to be downloaded.
warnings=-native-cc-binary,-native-cc-common,-native-cc-import,-native-cc-info,-native-cc-library,-native-cc-test
printf '%s\n' "${FILES[@]}" |
    xargs -r "$prefix/bin/buildifier" -mode=check -lint=warn "-warnings=$warnings,-native-sh-binary,-native-sh-test"
