#!/usr/bin/env bash
# [DIR]: writes a relocatable .tar.gz, a .deb and a source archive into DIR, by default dist/.
source "$(dirname "$0")/common.sh"

(($# <= 1)) || die "usage: ./dev package [DIR]"
dist=$(from_caller "${1:-$ROOT/dist}")
version=$(library_version)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
umask 022
# The same sources give the same bytes.
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}

# write_tarball FOLDER NAME: the archive unpacks as NAME.
write_tarball() {
    tar -C "$1" --sort=name --owner=0 --group=0 --numeric-owner --mode=u+w,go=rX --mtime="@$SOURCE_DATE_EPOCH" \
        --transform "s/^\./$2/S" -c . | gzip -9n >"$dist/$2.tar.gz"
    echo "$dist/$2.tar.gz"
}

# The third-party sources go in unpacked, so that a build needs no bzip2. Of xxHash it needs only the header.
write_source_archive() {
    local source=$work/source
    mkdir "$source"
    project_files '*' | tar -cT - | tar -C "$source" -x
    sh third_party/fetch.sh "$ARCHIVES" "$source/third_party/unpacked"
    find "$source/third_party/unpacked/xxhash" -mindepth 1 -maxdepth 1 ! -name xxhash.h ! -name LICENSE -exec rm -r {} +
    write_tarball "$source" "clpool-$version-source"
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
write_tarball "$work/root/usr" "clpool-$version-linux-$(uname -m)"
write_source_archive
if command -v dpkg-shlibdeps >/dev/null; then
    write_deb
else
    echo "dev: wrote no .deb, as this system lacks dpkg-dev" >&2
fi
