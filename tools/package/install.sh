#!/bin/sh
# Usage, from the repository's root: install.sh BUILT PREFIX
# Installs clpool for ./dev and for the Makefile. BUILT holds libclpool.a, libclpool.so.1 and the notices LICENSE.*.
set -eu

built=$1 prefix=$2
version=$(sh tools/package/version.sh)
umask 022

if ! mkdir -p "$prefix" || [ ! -w "$prefix" ]; then
    echo "clpool: cannot write to $prefix; choose a prefix of your own, or install as root" >&2
    exit 1
fi
filled=$(mktemp)
trap 'rm -f "$filled"' EXIT

# put FILE PATH. An unchanged file keeps its time, so that what depends on it is not rebuilt.
put() {
    cmp -s "$1" "$prefix/$2" || install -D -m 644 "$1" "$prefix/$2"
}

put_template() {
    sed "s/@VERSION@/$version/" "$1" >"$filled"
    put "$filled" "$2"
}

for header in include/*.h include/*.hpp; do
    if [ -f "$header" ]; then put "$header" "$header"; fi
done
put "$built/libclpool.a" lib/libclpool.a
put "$built/libclpool.so.1" "lib/libclpool.so.$version"
ln -sf "libclpool.so.$version" "$prefix/lib/libclpool.so.1"
ln -sf libclpool.so.1 "$prefix/lib/libclpool.so"
put_template tools/package/clpool.pc.in lib/pkgconfig/clpool.pc
put tools/package/clpool-config.cmake lib/cmake/clpool/clpool-config.cmake
put_template tools/package/clpool-config-version.cmake.in lib/cmake/clpool/clpool-config-version.cmake
for notice in LICENSE "$built"/LICENSE.*; do
    put "$notice" "share/doc/clpool/${notice##*/}"
done

echo "Installed clpool $version in $prefix"
