#!/usr/bin/env bash
# The unpacked .tar.gz and `./dev install`, through pkg-config, dynamically and statically.
# shellcheck source=tests/install/common.sh
source "$(dirname "$0")/common.sh"

[[ $(pkg-config --modversion clpool) == "$(cd "$ROOT" && library_version)" ]] || die "clpool.pc has the wrong version"
for notice in LICENSE LICENSE.{jemalloc,xxhash}; do
    grep -q Copyright "$PREFIX/share/doc/clpool/$notice"
done
for header in "$ROOT"/include/*.h*; do
    cmp "$header" "$PREFIX/include/${header##*/}"
done

build_with_pkg_config packaged "-Wl,-rpath,$(pkg-config --variable=libdir clpool)"
run_shared ./packaged "$PREFIX"

link_statically static
run_static ./static

# A relative prefix, moved afterwards.
"$ROOT/dev" install --prefix installed
mv installed moved
PKG_CONFIG_PATH=$PWD/moved/lib/pkgconfig build_with_pkg_config dynamic
LD_LIBRARY_PATH=$PWD/moved/lib run_shared ./dynamic "$PWD/moved"
