#!/usr/bin/env bash
# Cabal with no clpool installed, from the archive for Hackage and from a source-repository-package.
# shellcheck source=tests/install/common.sh
source "$(dirname "$0")/common.sh"

need_haskell
unset PKG_CONFIG_PATH
export PKG_CONFIG_LIBDIR=/nonexistent

archive=$("$ROOT/dev" package-haskell .)
(cd "$ROOT/bindings/haskell" && cabal check) 2>&1 | grep 'No errors or warnings' || die "cabal check is not clean"

# Each build folder starts with Bazel's jemalloc, dated so that make leaves it alone. All else is built, with no
# optimisation.
jemalloc=$(built_jemalloc)
seed_build_folder() {
    mkdir -p "$1/jemalloc"
    cp "$jemalloc/libjemalloc_pic.a" "$jemalloc/jemalloc/jemalloc.h" "$1/jemalloc"
    touch -d tomorrow "$1"/jemalloc/*
}

# build_and_run FOLDER: builds the stream example there, with the cabal.project on stdin and a store of its own.
build_and_run() (
    mkdir -p "$1/cabal" "$1/stream"
    cd "$1"
    export CABAL_DIR=$PWD/cabal CLPOOL_BUILD_DIR=$PWD/built CFLAGS=-O0
    touch cabal/config
    seed_build_folder built
    cat - <(printf '\npackage clpool\n  optimization: False\n') >stream/cabal.project
    cp "$ROOT/tests/install/haskell/stream.cabal" "$ROOT/bindings/haskell/examples/Stream.hs" stream
    cd stream
    cabal build --disable-optimization stream >log 2>&1 || die "$(cat log)"
    diff -r ../../released/third_party/unpacked/jemalloc ../built/unpacked/jemalloc
    rm -r ../built
    run_static "$(find dist-newstyle -type f -name stream)"
    # The interpreter loads the package's shared library instead.
    cabal exec -v0 --disable-optimization -- ghc -e main Stream.hs 2>&1 | diff - <(echo 64 batches scaled correctly)
)

mkdir released
tar -C released --strip-components=1 -xf "$DIST"/*-source.tar.gz

# No folder can be made below /dev/null, so a download would fail.
CLPOOL_ARCHIVES=/dev/null/archives build_and_run from-archive <<<"packages: . $archive" &
from_archive=$!
trap wait EXIT

CLPOOL_ARCHIVES=$ARCHIVES build_and_run from-git <<PROJECT
packages: .

source-repository-package
  type: git
  location: $SOURCE_URL
  tag: $SOURCE_COMMIT
  subdir: bindings/haskell
PROJECT
wait "$from_archive"
