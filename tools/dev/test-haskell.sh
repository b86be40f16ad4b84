#!/usr/bin/env bash
# [HSPEC_OPTION...]: the Haskell suites under both runtimes; with no option also the examples and GHCi.
source "$(dirname "$0")/common.sh"

build_haskell
PROGRAMS=$(echo "$PWD"/dist-newstyle/build/*/ghc-"$(ghc --numeric-version)"/clpool-*/build)
SCRATCH=$(mktemp -d)
trap 'rm -rf "$SCRATCH"' EXIT
export CLPOOL_CACHE=$SCRATCH/cache

run_built() {
    timeout 600 "$PROGRAMS/$1/$1" "${@:2}"
}

# in_ghci: runs the lines on stdin, and prints what GHCi says, errors included.
in_ghci() {
    timeout 300 cabal exec -v0 --offline -- ghci -v0 -ignore-dot-ghci 2>&1
}

test_stream() {
    run_built clpool-stream | grep '^64 batches scaled correctly'
    ldd "$PROGRAMS/clpool-stream/clpool-stream" | grep -F "$PREFIX/lib/libclpool.so.1" ||
        die "the package does not use the installed library"
}

test_image_filter() {
    run_built clpool-image-filter "$SCRATCH/drawn.ppm"
    run_built clpool-image-filter "$SCRATCH/drawn.ppm" "$SCRATCH/again.ppm" | grep '512 by 512'
    # Blurring a step from 100 to 200 gives 125 and 175, and the ink then blackens both.
    printf 'P6 # a step\n8 1 255\n' >"$SCRATCH/step.ppm"
    printf '\144%.0s' {1..12} >>"$SCRATCH/step.ppm"
    printf '\310%.0s' {1..12} >>"$SCRATCH/step.ppm"
    run_built clpool-image-filter "$SCRATCH/step.ppm" "$SCRATCH/inked.ppm"
    tail -c 24 "$SCRATCH/inked.ppm" | od -An -v -tu1 -w3 | awk '{ print $1 }' | paste -sd ' ' |
        grep -Ex '100 100 6[5-7] 0 0 13[1-3] 200 200' || die "the filtered step is wrong"
    { run_built clpool-image-filter README.md "$SCRATCH/none.ppm" 2>&1 || true; } | grep 'not a whole binary PPM'
}

test_uppercase() {
    local count=$((1024 * 1024 * 1024 + 1))
    need_packages time
    # This also compiles the kernel, so that the compiler's memory does not count below.
    seq -f 'line %g of many' 100000 | run_built clpool-uppercase |
        cmp - <(seq -f 'LINE %g OF MANY' 100000)
    run_built clpool-uppercase </dev/null | cmp - /dev/null
    head -c "$count" /dev/zero | command time -f %M -o "$SCRATCH/peak" "$PROGRAMS/clpool-uppercase/clpool-uppercase" |
        wc -c | grep -x "$count"
    echo "1 GiB went through in $(<"$SCRATCH/peak") KiB"
    (($(<"$SCRATCH/peak") * 1024 < 200000000)) || die "that is more than 200 MB"
}

test_ghci() {
    in_ghci <<'HASKELL' | diff -u - <(echo '[2,3,4]')
import Clpool
import qualified Data.Vector.Storable as V
import Data.Int
pool <- openPool defaultConfig
add <- kernelFromFile pool "test/kernels.cl" "add"
job <- launchAsync add (range1 3) (InOut (V.fromList [1, 2, 3 :: Int32])) (1 :: Int32)
await job
_ <- launchAsync add (range1 1000000) (V.replicate 1000000 (0 :: Int32)) (1 :: Int32) :: IO (Job ())
HASKELL
}

# A comment in the script gives a pattern for what GHCi has said since the last.
test_type_errors() {
    local index expected answers
    mapfile -t expected < <(sed -n 's/^-- says: //p' test/type-errors.ghci)
    mapfile -t answers < <(sed 's/^-- says: .*/putStrLn "@"/' test/type-errors.ghci | in_ghci |
        tr -s ' \n' ' ' | tr @ '\n')
    for index in "${!expected[@]}"; do
        [[ ${answers[index]:-} =~ ${expected[index]} ]] ||
            die "expected '${expected[index]}', but got:${answers[index]:-}"
    done
}

# Turns the ABI's record into uses of Clpool.Raw, each function at the type that its prototype dictates.
abi_as_haskell() {
    echo 'import Clpool.Raw'
    echo 'import Foreign hiding (Pool)'
    echo 'import Foreign.C'
    sed -nE 's/^constant (\w+): .*/let _ = \1/p
        /\.(size|reserved):/!s/^field clpool_(\w+)\.(\w+):.*/let _ = \1_\2/p
        /^function /!d
        s/^function (\w+): (.*[^ ]) ?\((.*)\)$/\3, IO (\2)|\1/
        h; s/\|.*//
        s/^void, //; s/(const|struct) ?//g; s/clpool_release_fn/FunPtr ReleaseFn/; s/char \*/CString/g
        s/\buint([0-9]+)_t/Word\1/g; s/\bvoid\b/Unit/g; s/\bclpool_/_/g; s/_(\w)/\u\1/g
        s/(\w+) \*\*/Ptr (Ptr \1)/g; s/(\w+) \*/Ptr \1/g; s/\bUnit\b/()/g; s/,/ ->/g
        G; s/(.*)\n.*\|(.*)/let _ = \2 :: \1/p' "$ROOT/tests/abi/clpool.abi"
}

test_raw_layer() {
    local functions
    functions=$(grep -c '^function ' "$ROOT/tests/abi/clpool.abi")
    [[ $(abi_as_haskell | grep -c ' :: ') == "$functions" ]] || die "not every function of the ABI is checked"
    abi_as_haskell | in_ghci | diff -u /dev/null - || die "Clpool.Raw differs from the ABI"
}

# They run side by side, since each spends much of its time asleep.
test_runtimes() {
    local status=0
    run_built non-threaded --format=progress "$@" >"$SCRATCH/non-threaded" 2>&1 &
    run_built threaded --format=progress "$@" || status=$?
    wait $! || status=$?
    echo "Without -threaded:" | cat - "$SCRATCH/non-threaded"
    return "$status"
}

if (($# == 0)); then
    for check in stream image_filter uppercase ghci type_errors raw_layer; do
        run_step "haskell ${check//_/ }" "test_$check"
    done
fi
run_step "haskell threaded and non-threaded" test_runtimes "$@"
report_steps
