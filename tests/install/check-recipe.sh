#!/usr/bin/env bash
# The plain recipe in a checkout takes only the pinned archives, and names the cause when it cannot build.
# shellcheck source=tests/install/common.sh
source "$(dirname "$0")/common.sh"

git clone -q "$SOURCE_URL" source
recipe=(make -s --no-print-directory -C source BUILD_DIR=../built)

"${recipe[@]}" CLPOOL_ARCHIVES="$ARCHIVES" ../built/LICENSE.{jemalloc,xxhash}
cmp built/LICENSE.xxhash "$PREFIX/share/doc/clpool/LICENSE.xxhash"
expect_refusal 'cannot build with CL/cl.h' "${recipe[@]}" CPPFLAGS=-nostdinc
expect_refusal 'BUILD_DIR must name one folder' "${recipe[@]}" BUILD_DIR='a b'
expect_refusal 'did not expand the ~' "${recipe[@]}" install 'PREFIX=~/.local'
expect_refusal 'cannot write to /dev/null/prefix' "$ROOT/dev" install --prefix /dev/null/prefix

# From here on the makers' site is a local folder, and apt knows no mirror.
mkdir hidden site
ln -s /bin/true hidden/apt-get
export PATH=$PWD/hidden:$PATH
cp "$ARCHIVES"/* site
sed -i -E "s|https://[^ ]*/|file://$PWD/site/|" source/third_party/archives.txt
recipe+=(CLPOOL_ARCHIVES="$PWD/the archives" ../built/unpacked)

fetch_again() {
    rm -rf built/unpacked
    "${recipe[@]}"
}

fetch_again
[[ -f built/unpacked/xxhash/xxhash.h ]] || die "the downloaded archives were not unpacked"

archive=$(basename "$(sed -n 's/^xxhash \S* \(\S*\).*/\1/p' source/third_party/archives.txt)")
echo altered | tee "the archives/$archive" >"site/$archive"
expect_refusal "$archive does not have the pinned SHA-256" fetch_again
rm "the archives/$archive"
expect_refusal "site/$archive does not have the pinned SHA-256" fetch_again
rm "site/$archive"
expect_refusal "could not download .*$archive" fetch_again
expect_none "a failed download left files" "$(find . -name "$archive*" -o -path ./built/unpacked)"
