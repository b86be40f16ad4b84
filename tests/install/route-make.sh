#!/usr/bin/env bash
# The plain recipe on the source archive: it downloads nothing, writes only where told, and installs what Bazel does.
# shellcheck source=tests/install/common.sh
source "$(dirname "$0")/common.sh"

# listing FOLDER: each entry with its kind, its mode and where it links to.
listing() {
    find "$1" -mindepth 1 -printf '%P %y %m %l\n' | sort
}

# Blanks in the paths, as in some home folders.
sources="$PWD/the sources"
installed="$PWD/the stage/opt/my clpool"
mkdir "$sources"
tar -C "$sources" --strip-components=1 -xf "$DIST"/*-source.tar.gz
# Package managers may drop the permission to run a file, and to write it.
find "$sources" -type f -exec chmod 444 {} +
listing "$sources" >before

# The recipe may use none of these, so each is hidden behind a program that fails.
mkdir hidden
for tool in apt-get bash bazel bzip2 cmake curl g++ git perl pkg-config python3 wget; do
    ln -s /bin/false "hidden/$tool"
done

# No folder can be made below /dev/null, so a download would fail. -O0 takes half the time.
recipe=(env PATH="$PWD/hidden:$PATH" make -s --no-print-directory -C "$sources" BUILD_DIR=../built
    CLPOOL_ARCHIVES=/dev/null/archives CFLAGS=-O0 'LDFLAGS=-Wl,--build-id=0x0123456789abcdef')
"${recipe[@]}" -j"$(nproc)"
"${recipe[@]}" --question || die "a second make would build again"
"${recipe[@]}" install DESTDIR="$PWD/the stage" PREFIX='/opt/my clpool' >/dev/null
mv "$installed" prefix

expect_none "make changed the sources" "$(listing "$sources" | diff before -)"
expect_none "make and ./dev install different files" "$(diff <(listing "$PREFIX") <(listing prefix))"
expect_none "make and ./dev install different texts" "$(diff -r -x 'libclpool.*' "$PREFIX" prefix)"
[[ $(readelf -n prefix/lib/libclpool.so) == *0123456789abcdef* ]] || die "make ignores LDFLAGS"

export PREFIX=$PWD/prefix PKG_CONFIG_PATH=$PWD/prefix/lib/pkgconfig
bash "$ROOT/tests/install/check-symbols.sh"
bash "$ROOT/tests/install/check-dlopen.sh"
build_with_pkg_config dynamic "-Wl,-rpath,$PREFIX/lib"
run_shared ./dynamic "$PREFIX"
link_statically static
run_static ./static

"${recipe[@]}" clean
expect_none "make clean left files" "$(find built -type f)"
