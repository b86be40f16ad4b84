#!/usr/bin/env bash
# Cabal, from the archive of `cabal sdist` and from a source-repository-package.
# shellcheck source=tests/install/common.sh
source "$(dirname "$0")/common.sh"

need_haskell
# A store of its own, so that nothing comes from an earlier run.
export CABAL_DIR=$PWD/cabal
mkdir cabal
touch cabal/config

# build_and_run FOLDER: builds the stream example there, with the cabal.project on stdin.
build_and_run() (
    mkdir "$1"
    cat >"$1/cabal.project"
    cp "$ROOT/tests/install/haskell/stream.cabal" "$ROOT/bindings/haskell/examples/Stream.hs" "$1"
    cd "$1"
    cabal build --disable-optimization stream >log 2>&1 || die "$(cat log)"
    run_shared "$(find dist-newstyle -type f -name stream)" "$PREFIX"
)

git clone -q "$SOURCE_URL" source
(cd source/bindings/haskell && cabal sdist -v0 --output-directory="$OLDPWD")
rm -rf source
build_and_run from-archive <<<"packages: . $(echo "$PWD"/clpool-*.tar.gz)"

build_and_run from-git <<PROJECT
packages: .

source-repository-package
  type: git
  location: $SOURCE_URL
  tag: $SOURCE_COMMIT
  subdir: bindings/haskell
PROJECT
