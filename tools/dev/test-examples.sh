#!/usr/bin/env bash
# Runs every C and C++ example, and checks what it prints.
source "$(dirname "$0")/common.sh"

need_packages libboost-dev libclblast-dev mpich libmpich-dev
build_quietly //examples:{scale,porting,stream,tour,demo,leak,spill,register,saxpy,boost_compute,clblast,halo}
PROGRAMS=$(realpath bazel-bin/examples)
SCRATCH=$(mktemp -d)
trap 'rm -rf "$SCRATCH"' EXIT
export CLPOOL_CACHE=$SCRATCH/cache

# expect STATUS PATTERN COMMAND...: the command exits with that status, and prints a line that matches.
expect() {
    local status=0
    timeout 300 "${@:3}" >"$SCRATCH/output" 2>&1 || status=$?
    cat "$SCRATCH/output"
    ((status == $1)) || die "${*:3} exited with $status, not $1"
    grep -Eq -- "$2" "$SCRATCH/output" || die "${*:3} printed nothing like: $2"
}

# expect_clean PATTERN COMMAND...: the command also succeeds with every debug mode on, and leaves nothing live.
expect_clean() {
    expect 0 "$1" env CLPOOL_DEBUG=leaks,guard,poison,lent "${@:2}"
    if grep -q '^clpool:' "$SCRATCH/output"; then
        die "${*:2} left handles live"
    fi
}

test_scale() {
    expect 0 '^2 x 21 = 42$' "$PROGRAMS/scale"
    expect_clean '^2 x 21 = 42$' "$PROGRAMS/scale"
}

test_porting() {
    expect 0 '^right with a host array' "$PROGRAMS/porting"
    expect_clean '^upload .*[1-9].* us, kernel .*[1-9].* us, download .*[1-9].* us' \
        env CLPOOL_TRANSFER=staged "$PROGRAMS/porting"
}

test_stream() {
    local bad
    expect 0 '^64 batches scaled correctly' "$PROGRAMS/stream"
    expect 0 '^300 batches scaled correctly' "$PROGRAMS/stream" 300
    expect_clean '^8 batches scaled correctly' "$PROGRAMS/stream" 8
    for bad in 0 -3 many 2x ''; do
        expect 2 usage "$PROGRAMS/stream" "$bad"
    done
    expect 1 'no memory' "$PROGRAMS/stream" 9000000000000000000
    expect 1 no-such-device env CLPOOL_DEVICE=no-such-device "$PROGRAMS/stream"
}

test_tour() {
    expect 0 'tour is right' "$PROGRAMS/tour"
    expect_clean 'tour is right' env CLPOOL_TRANSFER=staged "$PROGRAMS/tour"
}

test_demo() {
    local bytes file="$SCRATCH/données 1.bin"
    expect 0 "all three equal the host's" "$PROGRAMS/demo"
    grep -Eq '^registered .* GB/s, .* (were|could not be) pinned$' "$SCRATCH/output" ||
        die "the demo gave no rate from registered arrays"
    # Less than a word, a little more than a batch, and a little more than a CPU's window.
    for bytes in 3 $((16 * 1024 * 1024 + 5)) $((128 * 1024 * 1024 + 1)); do
        head -c "$bytes" /dev/urandom >"$file"
        expect 0 ", $bytes bytes" "$PROGRAMS/demo" "$file"
    done
    : >"$file"
    expect 0 'the file is empty' "$PROGRAMS/demo" "$file"
    expect 1 'cannot open .*absent' "$PROGRAMS/demo" "$SCRATCH/absent"
    expect 1 'cannot read' "$PROGRAMS/demo" "$SCRATCH"
}

test_leak() {
    local name line
    for name in weights frame; do
        line=$(grep -n "CLPOOL_AT(\"$name\")" examples/leak.c | cut -d: -f1)
        expect 1 "$name at examples/leak\.c:$line\b" "$PROGRAMS/leak"
    done
    expect 1 '^clpool: 2 live at close' env CLPOOL_DEBUG=leaks "$PROGRAMS/leak"
    if grep -q scratch "$SCRATCH/output"; then
        die "the report names a buffer that was released"
    fi
}

test_spill() {
    expect 0 '^[1-9][0-9]* MiB were written back, and [1-9][0-9]* MiB fetched' "$PROGRAMS/spill"
    expect_clean '^128 MiB are right .* budget of 32 MiB' "$PROGRAMS/spill"
}

test_register() {
    local ending='^the array is right, and was freed by its release function'
    expect 0 "$ending" "$PROGRAMS/register"
    expect_clean "$ending" env CLPOOL_TRANSFER=staged "$PROGRAMS/register"
    expect 1 registered_budget env CLPOOL_REGISTERED_BUDGET=4096 "$PROGRAMS/register"
}

test_saxpy() {
    expect 0 '^a double is refused: .*float' "$PROGRAMS/saxpy"
    expect_clean '^both results are right' "$PROGRAMS/saxpy"
    expect 1 '^saxpy: .*no-such-device' env CLPOOL_DEVICE=no-such-device "$PROGRAMS/saxpy"
}

test_boost_compute() {
    local ending='^50 rounds are right: 250 vectors took [1-5] allocations .* none leaked'
    expect 0 "$ending" "$PROGRAMS/boost_compute"
    expect_clean "$ending" "$PROGRAMS/boost_compute"
    expect 1 '^boost_compute: .*budget' env CLPOOL_BUDGET=1M "$PROGRAMS/boost_compute"
}

test_clblast() {
    expect 0 'product from CLBlast is right' "$PROGRAMS/clblast"
}

test_halo() {
    local launcher checksum ranks
    launcher=$(mpi_launcher)
    expect 0 '^ranks 1,' "$launcher" -n 1 "$PROGRAMS/halo"
    checksum=$(grep -Eo 'checksum [0-9a-f]{16}' "$SCRATCH/output")
    for ranks in 2 4; do
        expect 0 "^ranks $ranks,.*$checksum" "$launcher" -n "$ranks" "$PROGRAMS/halo"
    done
}

for example in scale porting stream tour demo leak spill register saxpy boost_compute clblast halo; do
    run_step "example $example" "test_$example"
done
report_steps
