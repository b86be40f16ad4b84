#!/usr/bin/env bash
# Lists the commands.
source "$(dirname "$0")/common.sh"

echo "Usage: ./dev COMMAND [ARG...]"
for part in $(printf '%s\n' tools/dev/*.sh | sed 's/\.sh$//' | LC_ALL=C sort); do
    name=$(basename "$part" | sed -E 's/^(bench|test|lint)-/\1 /')
    if [[ $name != common ]]; then
        printf '  %-17s %s\n' "$name" "$(sed -n '2s/^# //p' "$part.sh")"
    fi
done
