#!/usr/bin/env bash
# The installed header compiles alone as strict C and C++, C++ links against it, and its macros work in both.
# shellcheck source=tests/install/common.sh
source "$(dirname "$0")/common.sh"

need_packages clang
printf '#include <clpool.h>\n#include <clpool.h>\nint main(void) { return clpool_version() == 0; }\n' >alone
printf 'extern "C" {\n#include <clpool.h>\n}\nint main() { return clpool_version() == 0; }\n' >wrapped

cat >descriptors <<'SOURCE'
#include <clpool.h>
int main(void) {
    uint64_t n = 7;
    const clpool_range *range = CLPOOL_RANGE(.dimensions = 2, .global = {n, 3});
    const clpool_host *host = CLPOOL_HOST(.data = &n, .count = 1);
    const clpool_rect *rect = CLPOOL_RECT(.host = host, .origin = {1, 2});
    return !(range->size == sizeof *range && range->global[0] == 7 && range->local[0] == 0 &&
             rect->host->data == &n && rect->origin[1] == 2 && CLPOOL_CONFIG(.budget = n)->budget == 7 &&
             CLPOOL_FOOTPRINT(.read_count = n)->read_count == 7 && CLPOOL_IMAGE_FORMAT(.width = n)->width == 7 &&
             CLPOOL_SAMPLER_MODE(.filter = CLPOOL_FILTER_LINEAR)->filter == 1 &&
             *CLPOOL_SOURCE(.text = "k")->text == 'k' && *CLPOOL_SUBMIT(.label = CLPOOL_AT("a"))->label == 'a');
}
SOURCE

cat >arguments <<'SOURCE'
#include <clpool.h>
enum { FIVE = 5 };
static int are_right(const clpool_arg *args, uint32_t count, uint32_t stride) {
    return count == 10 && stride == sizeof *args && args[0].type == CLPOOL_FLOAT &&
           *(const float *)args[0].data > 1 && args[1].type == CLPOOL_INT && *(const int *)args[1].data == 5 &&
           args[2].type == CLPOOL_SHORT && args[2].count == 2 && args[3].flags == CLPOOL_LENT &&
           args[4].access == CLPOOL_WRITE && args[5].access == CLPOOL_READ_WRITE && args[6].count == 2 &&
           args[7].kind == CLPOOL_ARG_BUFFER && args[8].kind == CLPOOL_ARG_IMAGE &&
           args[9].kind == CLPOOL_ARG_SAMPLER;
}
int main(void) {
    short x[2] = {0, 0};
    int n = 2;
    clpool_buffer *none = 0;
    return !are_right(CLPOOL_ARGS(CLPOOL_VALUE(2.0f), CLPOOL_VALUE(FIVE), CLPOOL_IN(x, n), CLPOOL_IN_LENT(x, n),
                                  CLPOOL_OUT(x, n), CLPOOL_IN_OUT(x, n), CLPOOL_LOCAL(CLPOOL_INT, n),
                                  CLPOOL_BUFFER(none), CLPOOL_IMAGE(none), CLPOOL_SAMPLER(none)));
}
SOURCE

STRICT=(-pedantic-errors -Wpadded)

# check COMPILER STANDARD PROGRAM...: each program compiles, links and succeeds.
check() {
    local program language=${2%%[0-9]*}
    for program in "${@:3}"; do
        "$1" -x "$language" "-std=$2" "${STRICT[@]}" -Wall -Wextra -Wconversion -Werror -I"$PREFIX/include" \
            "$program" -L"$PREFIX/lib" -Wl,-rpath,"$PREFIX/lib" -lclpool -o program ||
            die "'$program' does not compile as $2 with $1"
        ./program || die "'$program' fails as $2 with $1"
    done
}

for compiler in gcc clang; do
    check "$compiler" c99 alone descriptors
    check "$compiler" c11 arguments
    check "$compiler" c2x alone
done
for compiler in g++ clang++; do
    check "$compiler" c++11 alone wrapped descriptors arguments
    check "$compiler" c++20 alone descriptors arguments
done

# These standards have variadic macros only as an extension.
STRICT=()
check gcc c89 alone
check clang c89 alone
check g++ c++98 alone
check clang++ c++98 alone
