# shellcheck shell=bash
# Shared by the scripts here; tools/dev/test-install.sh lists the variables that they are given.
# shellcheck source=tools/dev/common.sh
source "${ROOT:?run this through ./dev test install}/tools/dev/common.sh"
cd "$CALLER_DIR" || exit

# expect_none PROBLEM LINES: fails, showing the lines, unless there are none.
expect_none() {
    [[ -z $2 ]] || die "$1:"$'\n'"$2"
}

# expect_refusal PATTERN COMMAND...: the command fails, and what it prints matches.
expect_refusal() {
    local output
    ! output=$("${@:2}" 2>&1) || die "${*:2} succeeded"
    [[ $output =~ $1 ]] || die "${*:2} printed nothing like '$1':"$'\n'"$output"
}

# built_jemalloc: prints the folder of Bazel's jemalloc. A build takes over a minute, and route-make.sh does one by
# the same recipe from the same sources, so the bindings' routes reuse this.
built_jemalloc() (
    cd "$ROOT" && build_quietly @clpool_jemalloc//:copy && realpath bazel-bin/external/clpool_jemalloc/public
)

# run_stream PROGRAM: the stream example, or a program like it, must succeed, and nothing inside the library may print.
run_stream() {
    local complaints
    complaints=$("$1" 4 2>&1 >/dev/null) || die "$1 failed: $complaints"
    expect_none "$1 wrote to stderr" "$complaints"
}

# run_shared PROGRAM PREFIX: runs a program that must load the library from PREFIX.
run_shared() {
    local loaded
    loaded=$(ldd "$1" | awk '$1 == "libclpool.so.1" { print $3 }')
    [[ $loaded -ef $2/lib/libclpool.so.1 ]] || die "$1 loads '$loaded', not the library in $2"
    run_stream "$1"
}

# run_static PROGRAM: runs a program that must have the library inside it.
run_static() {
    expect_none "$1 needs the shared library" "$(readelf -d "$1" | grep 'NEEDED.*libclpool')"
    run_stream "$1"
}

# build_with_pkg_config PROGRAM [OPTION...]: builds the stream example as the manual says.
build_with_pkg_config() {
    local flags
    read -ra flags < <(pkg-config --cflags --libs clpool)
    cp "$ROOT/examples/stream.c" .
    cc stream.c "${flags[@]}" -o "$@"
}

# link_statically PROGRAM: builds the stream example with the static library, as the manual says.
link_statically() {
    local flags
    read -ra flags < <(pkg-config --static --cflags --libs clpool)
    cc "$ROOT/examples/stream.c" -Wl,--as-needed -l:libclpool.a "${flags[@]}" -o "$1"
}
