#!/bin/sh
# Usage: seal.sh ARCHIVE INPUT...
# Merges objects and static libraries into an archive of one object in which only clpool_* is global, so that the
# internals cannot clash with the symbols of a program. LD, OBJCOPY and AR name the tools.
set -eu

archive=$1 object=${1%.a}.o
shift
trap 'rm -f "$object"' EXIT
rm -f "$archive"
${LD:?} -r --force-group-allocation --whole-archive "$@" -o "$object"
${OBJCOPY:?} --localize-hidden --wildcard --keep-global-symbol='clpool_*' "$object"
${AR:?} rcsD "$archive" "$object"
