#!/usr/bin/env bash
# Without any one of four ordering rules, the model test must find wrong bytes; with all of them it must not.
set -euo pipefail

model=("$1" --bare --delay=1000 --round=1000)
MODEL_SABOTAGE=nothing "${model[@]}" --operations=2000 | tail -n 1
for rule in write-after-read inherited-wait host-range device-range; do
    if output=$(MODEL_SABOTAGE=$rule "${model[@]}" --operations=50000 2>&1) ||
        ! grep -E "^FAILED .*: byte [0-9]+ of " <<<"$output" | sed "s/^/without $rule: /"; then
        printf '%s\n' "$output" "the model test found no wrong byte without the $rule rule" >&2
        exit 1
    fi
done
