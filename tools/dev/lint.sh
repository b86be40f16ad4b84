#!/usr/bin/env bash
# [LINTER [FILE...]]: runs one linter, or all.
source "$(dirname "$0")/common.sh"

if (($# > 0)); then
    [[ -f tools/dev/lint-$1.sh ]] || die "no linter '$1'; ./dev help lists them"
    cd "$CALLER_DIR"
    exec bash "$ROOT/tools/dev/lint-$1.sh" "${@:2}"
fi
for linter in tools/dev/lint-*.sh; do
    run_step "$(basename "$linter" .sh | sed 's/-/ /')" bash "$linter"
done
report_steps
