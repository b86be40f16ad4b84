#!/usr/bin/env bash
# [FILE]: streams data through a kernel with blocking calls and with clpool, and compares.
source "$(dirname "$0")/common.sh"

run_program //examples:demo "$@"
