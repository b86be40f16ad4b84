#!/usr/bin/env bash
# [SUITE [ARG...]]: runs one suite, or all that CI runs.
source "$(dirname "$0")/common.sh"

SUITES=(c cpp examples faults sanitizers haskell julia install)

if (($# > 0)); then
    [[ -f tools/dev/test-$1.sh ]] || die "no test suite '$1'; ./dev help lists them"
    cd "$CALLER_DIR"
    exec bash "$ROOT/tools/dev/test-$1.sh" "${@:2}"
fi
for suite in "${SUITES[@]}"; do
    run_step "test $suite" bash "tools/dev/test-$suite.sh"
done
report_steps
