#!/usr/bin/env bash
# Pkg.add from a git URL into an empty depot: with no library, which it then builds, and with an installed one.
# shellcheck source=tests/install/common.sh
source "$(dirname "$0")/common.sh"

if /sbin/ldconfig -p | grep -q libclpool || compgen -G "/usr/local/lib/libclpool.so.*" >/dev/null; then
    echo "dev: SKIPPED, since the package would take the system's own library" >&2
    exit 0
fi

need_julia
use_julia_depot "$PWD/the depot"
julia=(julia --startup-file=no --project=. -O0) # It then precompiles sooner.

jemalloc=$(built_jemalloc)
git clone -q "$SOURCE_URL" source
printf 'cp -f %q %q "$%s"\n' "$jemalloc/jemalloc/jemalloc.h" "$jemalloc/libjemalloc_pic.a" 2 \
    >source/third_party/build-jemalloc.sh
commit=(git -C source -c user.name=clpool -c user.email= -c commit.gpgsign=false commit -qa --no-verify -m)
"${commit[@]}" 'Reuse jemalloc'

installed=$PKG_CONFIG_PATH
mkdir home
export HOME=$PWD/home POCL_CACHE_DIR=$DEV_CACHE/pocl PKG_CONFIG_PATH='' CLPOOL_ARCHIVES=$ARCHIVES CFLAGS=-O0
unset CLPOOL_LIBRARY

cp "$ROOT/bindings/julia/examples/stream.jl" .
echo '@assert samefile(CLPool.library_path(), ARGS[1]) && startswith(pathof(CLPool), pwd())' >>stream.jl
"${julia[@]}" -e 'using Pkg; Pkg.add(url=ARGS[1], subdir="bindings/julia")' "file://$PWD/source"
package=$(echo "$PWD/the depot"/packages/CLPool/*)
"${julia[@]}" stream.jl "$package/deps/usr/lib/libclpool.so.1"

# An installed library needs no build. It is found through pkg-config, or through the setting alone.
rebuild=("${julia[@]}" -e 'using Pkg; Pkg.build("CLPool")')
rm -r "$package/deps/usr"
PKG_CONFIG_PATH=$installed "${rebuild[@]}"
[[ ! -e $package/deps/usr ]] || die "the package built a library that it does not need"
PKG_CONFIG_PATH=$installed "${julia[@]}" stream.jl "$PREFIX/lib/libclpool.so.1"
CLPOOL_LIBRARY=$PREFIX "${julia[@]}" -e 'using CLPool; CLPool.devices()'

# A build takes the package's own commit, though the branch has moved on. If it fails, the first use tells why.
echo "\$(error this commit is too new)" >source/Makefile
echo >>source/bindings/julia/README.md
"${commit[@]}" 'Move on'
CPPFLAGS=-nostdinc "${rebuild[@]}"
expect_refusal 'cannot build with CL/cl.h.*Pkg.build' "${julia[@]}" -e 'using CLPool; Pool()'
