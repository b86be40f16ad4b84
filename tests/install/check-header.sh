#!/usr/bin/env bash
# The installed header compiles alone as strict C and C++, and C++ links against it.
# shellcheck source=tests/install/common.sh
source "$(dirname "$0")/common.sh"

need_packages clang
printf '#include <clpool.h>\n#include <clpool.h>\nint main(void) { return clpool_version() == 0; }\n' >alone

# compile COMPILER LANGUAGE STANDARD
compile() {
    "$1" -x "$2" "-std=$3" -pedantic-errors -Wall -Wextra -Wconversion -Wpadded -Werror -I"$PREFIX/include" \
        alone -L"$PREFIX/lib" -lclpool -o program || die "clpool.h fails as $3 with $1"
}

compile gcc c c99
compile gcc c c2x
compile clang c c99
compile g++ c++ c++11
compile g++ c++ c++20
compile clang++ c++ c++11
