#!/usr/bin/env bash
# [DIR]: writes the Haskell package's archive for Hackage into DIR, by default dist/. It builds with no network.
source "$(dirname "$0")/common.sh"

(($# <= 1)) || die "usage: ./dev package-haskell [DIR]"
dist=$(from_caller "${1:-$ROOT/dist}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
need_haskell
need_packages bzip2

# A checkout lacks the third-party sources, so its list of files cannot name them. They join a copy of the package.
(cd bindings/haskell && cabal sdist -v0 --builddir="$work/dist" --output-directory=-) | tar -C "$work" -xz
package=$(echo "$work"/clpool-*)
sh third_party/fetch.sh "$ARCHIVES" "$work/unpacked"
tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner --mtime=@0 -c \
    unpacked/jemalloc unpacked/xxhash/{xxhash.h,LICENSE} | gzip -9n >"$package/cbits/third-party.tar.gz"
sed -i 's|^extra-source-files:$|&\n  cbits/third-party.tar.gz|' "$package/clpool.cabal"

cd "$package"
cabal check >"$work/report" 2>&1 || die "$(cat "$work/report")"
cabal sdist -v0 --output-directory="$dist"
echo "$dist/${package##*/}.tar.gz"
