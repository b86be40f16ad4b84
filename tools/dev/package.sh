#!/usr/bin/env bash
# [DIR]: writes a relocatable .tar.gz and a .deb into DIR, by default dist/.
source "$(dirname "$0")/common.sh"

(($# <= 1)) || die "usage: ./dev package [DIR]"
dist=$(from_caller "${1:-$ROOT/dist}")
version=$(library_version)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
umask 022
# The same sources give the same bytes.
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}

write_tarball() {
    local name
    name=clpool-$version-linux-$(uname -m)
    tar -C "$work/root" --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" \
        --transform "s/^usr/$name/" -c usr | gzip -9n >"$dist/$name.tar.gz"
    echo "$dist/$name.tar.gz"
}

# The Debian packages that the shared library's symbols come from, with the least versions that have them.
deb_dependencies() (
    cd "$work"
    mkdir debian && touch debian/control
    dpkg-shlibdeps -O "root/usr/lib/libclpool.so.$version" | sed 's/^shlibs:Depends=//'
)

write_deb() {
    local root=$work/root architecture dependencies
    architecture=$(dpkg --print-architecture)
    mkdir "$root/DEBIAN"
    dependencies=$(deb_dependencies)
    cat "$root"/usr/share/doc/clpool/LICENSE <(printf '\nThe libraries contain jemalloc:\n\n') \
        "$root"/usr/share/doc/clpool/LICENSE.jemalloc <(printf '\nThe libraries contain xxHash:\n\n') \
        "$root"/usr/share/doc/clpool/LICENSE.xxhash >"$root/usr/share/doc/clpool/copyright"
    sed -e "s/@VERSION@/$version/" -e "s/@ARCHITECTURE@/$architecture/" -e "s/@DEPENDS@/$dependencies/" \
        -e "s/@SIZE@/$(du -sk --apparent-size "$root/usr" | cut -f1)/" tools/package/control.in >"$root/DEBIAN/control"
    echo "libclpool 1 clpool (>= $version)" >"$root/DEBIAN/shlibs"
    echo "activate-noawait ldconfig" >"$root/DEBIAN/triggers"
    dpkg-deb --root-owner-group --build "$root" "$dist/clpool_${version}_$architecture.deb" >/dev/null
    echo "$dist/clpool_${version}_$architecture.deb"
}

mkdir -p "$dist"
bash tools/dev/install.sh --prefix "$work/root/usr" >/dev/null
strip --strip-debug --enable-deterministic-archives "$work"/root/usr/lib/libclpool.{a,"so.$version"}
write_tarball
if command -v dpkg-shlibdeps >/dev/null; then
    write_deb
else
    echo "dev: wrote no .deb, as this system lacks dpkg-dev" >&2
fi
