#!/usr/bin/env bash
# Bazel's git_repository. With WITH_BAZEL=7.7.1, that version from conda-forge instead of the system's.
# shellcheck source=tests/install/common.sh
source "$(dirname "$0")/common.sh"

sed -e "s|@URL@|$SOURCE_URL|" -e "s|@COMMIT@|$SOURCE_COMMIT|" "$ROOT/tests/install/bazel/WORKSPACE.in" >WORKSPACE
cp "$ROOT/tests/install/bazel/stream.BUILD" BUILD.bazel
cp "$ROOT/examples/stream.c" .

# The strict environment lets this build take jemalloc from the checkout's cache.
options=(-c opt --distdir="$ARCHIVES" --disk_cache="$DEV_CACHE/actions" --incompatible_strict_action_env
    --nosandbox_debug --noshow_progress --show_result=0 "--ui_event_filters=-info,-debug")
if [[ -n ${WITH_BAZEL:-} ]]; then
    conda=$(need_conda "bazel-$WITH_BAZEL" "bazel=$WITH_BAZEL")
    export JAVA_HOME=$conda/lib/jvm PATH=$conda/bin:$PATH
fi
if [[ $(usable_bazel_version) == 7 ]]; then
    options+=(--noenable_bzlmod)
fi
bazel --batch --output_base="$PWD.bazel" build "${options[@]}" //:stream
run_static bazel-bin/stream
