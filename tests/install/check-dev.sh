#!/usr/bin/env bash
# ./dev knows Debian's derivatives, and says what to do about a Bazel that cannot build the tree.
# shellcheck source=tests/install/common.sh
source "$(dirname "$0")/common.sh"

for release in ID=debian $'ID=ubuntu\nID_LIKE=debian' $'ID=linuxmint\nID_LIKE="ubuntu debian"' ID_LIKE=ubuntu; do
    is_debian_like <(echo "$release") || die "apt is not used on $release"
done
for release in ID=alpine $'ID=rocky\nID_LIKE="rhel fedora"\nNAME="not debian"'; do
    ! is_debian_like <(echo "$release") || die "apt is used on $release"
done

git clone -q "$SOURCE_URL" source
mkdir bin

# setup_with VERSION: runs ./dev setup with a Bazel that says so of itself.
setup_with() {
    printf '#!/bin/sh\necho "bazel %s"\n' "$1" >bin/bazel
    chmod +x bin/bazel
    PATH=$PWD/bin:$PATH source/dev setup
}

expect_refusal 'Bazel 8.0.0, which is too new.*USE_BAZEL_VERSION' setup_with 8.0.0
expect_refusal 'Bazel 10.1.0, which is too new' setup_with '10.1.0- (@non-git)'
expect_refusal 'Bazel 3.5.1, which is too old' setup_with 3.5.1
setup_with 7.7.1
grep -q noenable_bzlmod source/.bazelrc.local || die "Bazel 7 is left to use Bzlmod"
for version in 4.2.3 no_version; do
    setup_with "$version"
    expect_none "Bazel $version is given an option that it lacks" "$(grep bzlmod source/.bazelrc.local)"
done
