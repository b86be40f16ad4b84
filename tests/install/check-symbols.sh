#!/usr/bin/env bash
# Both libraries export exactly the functions of the ABI record, and neither brings a malloc.
# shellcheck source=tests/install/common.sh
source "$(dirname "$0")/common.sh"

sed -nE 's/^function (clpool_\w+):.*/\1/p' "$ROOT/tests/abi/clpool.abi" | sort >recorded
[[ -s recorded ]] || die "the ABI record lists no function"

# check_library FILE NM_OPTION
check_library() {
    nm "$2" --defined-only --format=just-symbols "$1" | sort >exported
    expect_none "$1 exports symbols that are not in the ABI record" "$(comm -13 recorded exported)"
    expect_none "$1 lacks functions of the ABI record" "$(comm -23 recorded exported)"
    nm --defined-only --format=just-symbols "$1" >defined
    grep -qx private_je_mallocx defined || die "$1 lacks the private jemalloc"
    expect_none "$1 defines the C library's allocator" \
        "$(grep -xE 'malloc|calloc|realloc|free|aligned_alloc|memalign|posix_memalign|valloc' defined)"
}

check_library "$PREFIX/lib/libclpool.so" --dynamic
check_library "$PREFIX/lib/libclpool.a" --extern-only

readelf -d "$PREFIX/lib/libclpool.so" >dynamic
grep -q 'SONAME.*\[libclpool\.so\.1\]' dynamic || die "the soname is not libclpool.so.1"
grep -q 'FLAGS_1.*NODELETE' dynamic || die "a dlclose could unload the shared library"
expect_none "the shared library is tied to a folder or to static TLS" "$(grep -E 'RPATH|RUNPATH|STATIC_TLS' dynamic)"
expect_none "the shared library needs more than libc and the OpenCL loader" \
    "$(grep NEEDED dynamic | grep -vE '\[(libOpenCL|libc|libm|libdl|libpthread|ld-linux[^.]*)\.so')"
