#!/usr/bin/env bash
# Adds what is new in clpool.h to the ABI record; refuses changes and removals.
source "$(dirname "$0")/common.sh"

need_packages clang python3
python3 tests/abi/abi.py record include/clpool.h tests/abi/clpool.abi
