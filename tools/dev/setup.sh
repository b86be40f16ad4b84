#!/usr/bin/env bash
# Installs what a build needs; plain `bazel test //...` works afterwards.
source "$(dirname "$0")/common.sh"

need_build_tools
