#!/usr/bin/env bash
# The .deb, unpacked rather than installed so that the system is left alone.
# shellcheck source=tests/install/common.sh
source "$(dirname "$0")/common.sh"

dpkg-deb --field "$DIST"/*.deb Depends | grep -q libopencl1 || die "the .deb does not depend on the OpenCL loader"
if is_debian_like /etc/os-release; then
    apt-get install --simulate --reinstall -qq "$DIST"/*.deb >/dev/null || die "apt would not install the .deb"
fi
dpkg-deb --extract "$DIST"/*.deb root
grep -q 'Jason Evans' root/usr/share/doc/clpool/copyright || die "the .deb lacks jemalloc's notice"
grep -q 'Yann Collet' root/usr/share/doc/clpool/copyright || die "the .deb lacks xxHash's notice"

PKG_CONFIG_PATH=$PWD/root/usr/lib/pkgconfig build_with_pkg_config stream
LD_LIBRARY_PATH=$PWD/root/usr/lib run_shared ./stream "$PWD/root/usr"
