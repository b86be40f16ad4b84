# shellcheck shell=bash
# Shared by the scripts here; tools/dev/test-install.sh lists the variables that they are given.
# shellcheck source=tools/dev/common.sh
source "${ROOT:?run this through ./dev test install}/tools/dev/common.sh"
cd "$CALLER_DIR" || exit

# expect_none PROBLEM LINES: fails, showing the lines, unless there are none.
expect_none() {
    [[ -z $2 ]] || die "$1:"$'\n'"$2"
}

# run_stream PROGRAM: the stream example must succeed, and nothing inside the library may print.
run_stream() {
    local complaints
    complaints=$("$1" 4 2>&1 >/dev/null) || die "$1 failed: $complaints"
    expect_none "$1 wrote to stderr" "$complaints"
}

# run_shared PROGRAM PREFIX: runs the stream example, which must load the library from PREFIX.
run_shared() {
    local loaded
    loaded=$(ldd "$1" | awk '$1 == "libclpool.so.1" { print $3 }')
    [[ $loaded -ef $2/lib/libclpool.so.1 ]] || die "$1 loads '$loaded', not the library in $2"
    run_stream "$1"
}

# run_static PROGRAM: runs the stream example, which must have the library inside it.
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
