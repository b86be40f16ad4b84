#!/bin/sh
# Prints the version, as the header states it.
set -eu

sed -nE 's/^#define CLPOOL_VERSION_(MAJOR|MINOR|PATCH) //p' "$(dirname "$0")/../../include/clpool.h" | paste -sd. -
