#!/usr/bin/env bash
# [FILE...]: flake8 and mypy --strict.
source "$(dirname "$0")/common.sh"

need_packages flake8 mypy
select_files '*.py' "$@"
if ((${#FILES[@]} > 0)); then
    status=0
    flake8 "${FILES[@]}" || status=1
    mypy --strict --no-error-summary --cache-dir "$DEV_CACHE/mypy" "${FILES[@]}" || status=1
    exit "$status"
fi
