#!/usr/bin/env bash
# --prefix DIR: installs the headers, both libraries, and the pkg-config and CMake files.
source "$(dirname "$0")/common.sh"

case "$#:${1:-}" in
2:--prefix) prefix=$2 ;;
1:--prefix=*) prefix=${1#--prefix=} ;;
*) prefix= ;;
esac
[[ -n $prefix ]] || die "usage: ./dev install --prefix DIR"
prefix=$(from_caller "$prefix")
version=$(library_version)
if ! mkdir -p "$prefix" || [[ ! -w $prefix ]]; then
    die "cannot write to $prefix; choose a folder of your own, or install what ./dev package writes"
fi

# put FILE PATH. An unchanged file keeps its time, so that what depends on it is not rebuilt.
put() {
    install -C -D -m 644 "$1" "$prefix/$2"
}

put_template() {
    local filled
    filled=$(mktemp)
    sed "s/@VERSION@/$version/" "$1" >"$filled"
    put "$filled" "$2"
    rm "$filled"
}

build_quietly //:libclpool.a //:libclpool.so.1 //:LICENSE.{jemalloc,xxhash}

for header in include/*.h; do
    put "$header" "$header"
done
put bazel-bin/libclpool.a lib/libclpool.a
put bazel-bin/libclpool.so.1 "lib/libclpool.so.$version"
ln -sf "libclpool.so.$version" "$prefix/lib/libclpool.so.1"
ln -sf libclpool.so.1 "$prefix/lib/libclpool.so"
put_template tools/package/clpool.pc.in lib/pkgconfig/clpool.pc
put tools/package/clpool-config.cmake lib/cmake/clpool/clpool-config.cmake
put_template tools/package/clpool-config-version.cmake.in lib/cmake/clpool/clpool-config-version.cmake
put LICENSE share/doc/clpool/LICENSE
put bazel-bin/LICENSE.jemalloc share/doc/clpool/LICENSE.jemalloc
put bazel-bin/LICENSE.xxhash share/doc/clpool/LICENSE.xxhash

echo "Installed clpool $version in $prefix"
