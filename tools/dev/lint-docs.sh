#!/usr/bin/env bash
# [FILE...]: the manual's code equals the examples, its links lead somewhere, and its names exist.
source "$(dirname "$0")/common.sh"

need_packages python3
select_files '*.md' "$@"
python3 tools/check_docs.py "${FILES[@]}"
