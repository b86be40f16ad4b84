#!/usr/bin/env bash
# [FILE...]: shellcheck.
source "$(dirname "$0")/common.sh"

need_packages shellcheck
select_files '*.sh|dev|.ci/run' "$@"
printf '%s\n' "${FILES[@]}" | xargs -r shellcheck
