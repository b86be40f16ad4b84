#!/usr/bin/env bash
# `bench --trace` counts small traces rightly, reads them as editors save them, and names the line of an error.
set -euo pipefail

BENCH=$(realpath "$1")
cd "$TEST_TMPDIR"
export CLPOOL_CACHE=off
MIB=1048576

fail() {
    cat output >&2
    echo "FAILED: $*" >&2
    exit 1
}

# replay TEXT: replays the text, whose backslash escapes are expanded.
replay() {
    printf '%b' "$1" >'my trace'
    rm -f result.json
    "$BENCH" --trace 'my trace' --json result.json >output 2>&1
}

# figure ROW FIELD: a number from the last replay's JSON.
figure() {
    sed -nE "s/.*\"case\": \"replay_$1\".*\"$2\": ([0-9]+),.*/\1/p" result.json
}

# accepted TEXT PEAK_LIVE_BYTES ACQUIRES
accepted() {
    replay "$1" || fail "refused: $1"
    (($(figure reserved baseline) == $2 && $(figure budget baseline) == $2)) || fail "the peak is not $2: $1"
    (($(figure allocations baseline) == 10 * $3)) || fail "there are not ten passes of $3 acquires: $1"
}

# says PATTERN COMMAND...: the command fails, but does not crash, with a message that matches.
says() {
    local status=0
    "${@:2}" >output 2>&1 || status=$?
    ((status == 1 || status == 2)) || fail "status $status from: ${*:2}"
    grep -Eq -- "$1" output || fail "nothing like '$1' from: ${*:2}"
}

# refused TEXT PATTERN
refused() {
    says "my trace:$2" replay "$1"
    [[ ! -e result.json ]] || fail "a result was written for: $1"
}

test_figures() {
    # The last two buffers are left live, so the peak would grow if a pass did not release them.
    accepted "a 1 $((8 * MIB))\na 2 $((4 * MIB))\nf 1\na 3 $((2 * MIB))\n" $((12 * MIB)) 3
    (($(figure reserved clpool) >= 12 * MIB)) || fail "less was reserved than was live"
    (($(figure allocations clpool) >= 1 && $(figure allocations clpool) <= 3)) || fail "later passes allocate"
    grep -Eq "^replay_reserved +$(figure reserved clpool) +$((12 * MIB)) " output || fail "the table differs"
}

# Each buffer has a guard behind it, so these need much more than their sum, and the search resolves one byte.
test_smallest_budget() {
    local budget trace
    local -x CLPOOL_DEBUG=guard
    trace=$(printf 'a %d 1\\n' {1..50})
    accepted "$trace" 50 50
    budget=$(figure budget clpool)
    ((budget > 50)) || fail "the budget has no room for the guards"
    CLPOOL_BUDGET=$budget replay "$trace" || fail "a budget of $budget does not run the trace"
    CLPOOL_BUDGET=$((budget - 1)) refused "$trace" '[0-9]+: '
}

test_forms() {
    accepted '\xEF\xBB\xBFa 1 100\r\n\r\na 2 20\r\nf 1\r\na 3 7' 120 3
    accepted '# größe\n\n \ta\t1   100 \n  # a 9 9\na 02 020# weights\n\n' 120 2
    accepted 'a 18446744073709551615 100\na 4294967295 0\nf 18446744073709551615\na 18446744073709551615 120\n' 120 3
}

test_settings_of_the_recording_are_ignored() {
    CLPOOL_TRACE_ALLOCATIONS='my trace' accepted 'a 7 100\n' 100 1
    [[ $(cat 'my trace') == 'a 7 100' ]] || fail "the trace was overwritten"
    CLPOOL_SPILL_BUDGET=$((64 * MIB)) CLPOOL_BUDGET=$((4 * MIB)) refused "a 1 $((3 * MIB))\na 2 $((3 * MIB))\n" '2: '
}

test_errors() {
    local number
    refused '' ' the trace is empty'
    refused '# nothing\n\na 1 0\n' ' the trace is empty'
    refused '# one\n\nalloc 1 5\n' '3: expected .* not "alloc"'
    refused 'a\n' '1: the ID is missing'
    refused 'a 1 5\na 2\n' '2: the size is missing'
    refused 'a 1 5 KiB\n' '1: unexpected "KiB" after the size'
    refused 'a 1 5\nf 1 5\n' '2: unexpected "5" after the ID'
    for number in -1 1.5 1e6 0x10 1,000 18446744073709551616; do
        refused "a 1 $number\n" "1: the size must be .* not \"$number\""
        refused "f $number\n" "1: the ID must be .* not \"$number\""
    done
    refused 'a 1 5\nf 2\n' '2: no live buffer has ID 2'
    refused 'a 1 5\nf 1\nf 1\n' '3: no live buffer has ID 1'
    refused 'a 2 5\na 1 5\na 1 5\n' '3: ID 1 is still live from line 2'
    refused 'a 1 18446744073709551615\na 2 1\n' '2: the live bytes overflow'
    refused 'a 1 5\na 2 1000000000000000000\n' '2: '
    refused '\xFF\xFEa\x00 \x001\x00' '1: .*UTF-8'
    refused 'a 1 5 # one\ra 2 5\r' '1: .*CR alone'
    says 'cannot open absent' "$BENCH" --trace absent
    says 'cannot read \.' "$BENCH" --trace .
    says 'no case' "$BENCH" --trace 'my trace' launch_1
}

test_errors
test_forms
test_smallest_budget
test_settings_of_the_recording_are_ignored
test_figures
