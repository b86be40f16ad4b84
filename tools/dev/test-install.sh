#!/usr/bin/env bash
# [NAME...]: packages, then runs tests/install/check-NAME.sh or route-NAME.sh, or all.
source "$(dirname "$0")/common.sh"

# Each script starts in an empty folder outside the checkout, with no LD_LIBRARY_PATH, and is given:
#   ROOT             the checkout
#   DIST             the folder with what ./dev package wrote
#   PREFIX           the unpacked binary .tar.gz
#   PKG_CONFIG_PATH  which finds clpool in PREFIX
#   SOURCE_URL       a git repository with the working tree as its one commit
#   SOURCE_COMMIT    that commit

scripts=()
for name in "${@:-*}"; do
    mapfile -t matches < <(project_files tests/install/{check,route}-"$name.sh")
    ((${#matches[@]} > 0)) || die "tests/install has no check or route '$name'"
    scripts+=("${matches[@]}")
done

scratch=$(mktemp -d)
# Bazel leaves read-only folders behind.
trap 'chmod -R u+w "$scratch"; rm -rf "$scratch"' EXIT
export ROOT DIST=$scratch/dist PREFIX=$scratch/prefix PKG_CONFIG_PATH=$scratch/prefix/lib/pkgconfig
export SOURCE_URL=file://$scratch/source SOURCE_COMMIT
unset LD_LIBRARY_PATH

unpack_package() {
    bash tools/dev/package.sh "$DIST" >/dev/null
    mkdir "$PREFIX"
    tar -C "$PREFIX" --strip-components=1 -xf "$DIST"/*-linux-*.tar.gz
}

# A copy, so that uncommitted changes are tested too.
snapshot_source() {
    local git=(git -C "$scratch/source" -c user.name=clpool -c user.email= -c commit.gpgsign=false)
    mkdir "$scratch/source"
    project_files '*' | tar -cT - | tar -C "$scratch/source" -x
    "${git[@]}" init -q -b main
    "${git[@]}" add -Af
    "${git[@]}" commit -q --no-verify -m snapshot
    SOURCE_COMMIT=$("${git[@]}" rev-parse HEAD)
}

run_outside() {
    cd "$(mktemp -d -p "$scratch")"
    bash "$ROOT/$1"
}

unpack_package
snapshot_source
for script in "${scripts[@]}"; do
    run_step "install: $(basename "$script" .sh)" run_outside "$script"
done
report_steps
