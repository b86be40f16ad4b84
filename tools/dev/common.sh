# shellcheck shell=bash
# Shared by the parts of ./dev. A part's second line is its entry in `./dev help`, and its third is
#     source "$(dirname "$0")/common.sh"
# after which it runs in the repository's root, with the caller's folder in $CALLER_DIR.
set -euo pipefail

CALLER_DIR=$PWD
ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
DEV_CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/clpool-dev
ARCHIVES=$DEV_CACHE/distdir
cd "$ROOT"

BUILD_PACKAGES=(
    build-essential bzip2 check git libjansson-dev ocl-icd-opencl-dev opencl-headers pkg-config pocl-opencl-icd
)
# shellcheck disable=SC2034 # for the parts
BAZEL_FILES='*.bazel|*.bzl|*.BUILD|WORKSPACE'

die() {
    echo "dev: $*" >&2
    exit 1
}

# check_choice KIND NAME CHOICE...: fails, listing the choices, unless NAME is one of them.
check_choice() {
    [[ " ${*:3} " == *" $2 "* ]] || die "no $1 '$2'; choose from: ${*:3}"
}

# from_caller PATH: the absolute form of a path that the caller typed.
from_caller() {
    (cd "$CALLER_DIR" && realpath -ms -- "$1")
}

# project_files PATTERN...: the files that match, committed or not, but for ignored ones.
project_files() {
    local file
    git ls-files --cached --others --exclude-standard -- "$@" | sort -u | while read -r file; do
        if [[ -f $file || -L $file ]]; then echo "$file"; fi
    done
}

# select_files GLOB [FILE...]: sets FILES to the caller's files that match, or with none to the project's.
# GLOB may hold alternatives, as in '*.sh|dev'.
select_files() {
    local file candidates=()
    for file in "${@:2}"; do
        file=$(from_caller "$file")
        [[ -f $file ]] || die "no file $file"
        candidates+=("${file#"$ROOT"/}")
    done
    if (($# == 1)); then
        mapfile -t candidates < <(project_files '*')
    fi
    FILES=()
    for file in "${candidates[@]}"; do
        if [[ $file == @($1) ]]; then FILES+=("$file"); fi
    done
}

# ---- Installing what is missing ----

is_debian() {
    grep -qsx 'ID=debian' /etc/os-release
}

debian_release() {
    sed -n 's/^VERSION_CODENAME=//p' /etc/os-release
}

# is_debian_like OS_RELEASE_FILE: Debian or a derivative. Some of those name only Ubuntu as their parent.
is_debian_like() {
    grep -qsE '^ID(_LIKE)?=.*\b(debian|ubuntu)\b' "$1"
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        die "there is no sudo; run this as root: $*"
    fi
}

apt_install() {
    echo "dev: installing $*"
    as_root apt-get update -qq || echo "dev: some package lists were not updated; trying with those at hand"
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        -o DPkg::Lock::Timeout=300 "$@"
}

# need_packages NAME...: installs the Debian packages that are missing. On a system without apt, or on a derivative
# that cannot install them under these names, it names them and goes on.
need_packages() {
    local package missing=()
    for package; do
        if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed* ]]; then
            missing+=("$package")
        fi
    done
    if ((${#missing[@]} == 0)); then
        return
    fi
    if is_debian_like /etc/os-release && (apt_install "${missing[@]}" >&2); then
        return
    fi
    ! is_debian || die "apt could not install ${missing[*]}"
    echo "dev: install your system's equivalents of these Debian packages, if you have not: ${missing[*]}" >&2
}

# unpack_debian RELEASE ARCHITECTURE FOLDER PACKAGE...: packages that this system cannot install, with all that they
# need, through lists of their own.
unpack_debian() (
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    cd "$work" && mkdir -p {lists,archives}/partial sources.d && touch status || exit
    apt-get indextargets --no-release-info --format "deb \$(REPO_URI) $1 main" "Release: $(debian_release)" |
        sort -u >sources.list
    apt=(apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o "Dir::Etc::SourceParts=$work/sources.d"
        -o "Dir::State::Lists=$work/lists" -o "Dir::State::status=$work/status" -o "Dir::Cache=$work"
        -o "APT::Architecture=$2" -o "APT::Architectures=$2" -o "APT::Sandbox::User=$(id -un)")
    "${apt[@]}" update
    "${apt[@]}" install --download-only --no-install-recommends "${@:4}"
    for package in archives/*.deb; do dpkg-deb -x "$package" unpacked; done
    mv unpacked "$3"
)

# need_conda NAME SPEC...: installs conda-forge packages as the environment NAME, and prints its prefix.
# Fails, saying why, if there is no micromamba. Use: prefix=$(need_conda julia 'julia=1.12')
need_conda() {
    local prefix=$DEV_CACHE/conda/$1 specs=("${@:2}")
    if [[ $(cat "$prefix/.specs" 2>/dev/null) != "${specs[*]}" ]]; then
        if ! command -v micromamba >/dev/null; then
            echo "dev: micromamba is needed to install ${specs[*]} from conda-forge" >&2
            return 1
        fi
        echo "dev: installing ${specs[*]} from conda-forge" >&2
        rm -rf "$prefix"
        micromamba create -y -q -p "$prefix" --override-channels -c conda-forge "${specs[@]}" >&2 || return
        echo "${specs[*]}" >"$prefix/.specs"
    fi
    echo "$prefix"
}

# need_julia: puts `julia` on the PATH, offline and with a depot of its own. WITH_JULIA=1.10 takes that version
# from conda-forge. With neither Julia nor micromamba the calling part ends here, and under CI=true it fails.
need_julia() {
    local version=${WITH_JULIA:-1.12} prefix
    if [[ -n ${WITH_JULIA:-} ]] || ! command -v julia >/dev/null; then
        if ! command -v micromamba >/dev/null && [[ ! -f $DEV_CACHE/conda/julia-$version/.specs ]]; then
            [[ ${CI:-} != true ]] || die "Julia is needed, but neither julia nor micromamba is on the PATH"
            echo "dev: Julia was SKIPPED: neither julia nor micromamba is on the PATH" >&2
            exit 0
        fi
        prefix=$(need_conda "julia-$version" "julia=$version")
        # Not its whole bin, whose git, curl and so on would hide the system's.
        mkdir -p "$prefix/only-julia" && ln -sf ../bin/julia "$prefix/only-julia/julia"
        export PATH=$prefix/only-julia:$PATH
    fi
    use_julia_depot "$DEV_CACHE/julia"
}

# use_julia_depot DIR: the package needs only the standard library, so an empty registry saves all downloads.
use_julia_depot() {
    mkdir -p "$1/registries/Empty"
    printf '%s\n' 'name = "Empty"' 'uuid = "5d1f7c3e-8a42-4b6d-9e07-c2a4f61b38d5"' '[packages]' \
        >"$1/registries/Empty/Registry.toml"
    export JULIA_DEPOT_PATH=$1: JULIA_PKG_OFFLINE=true JULIA_PKG_SERVER='' OPENBLAS_NUM_THREADS=1
    unset JULIA_PROJECT JULIA_LOAD_PATH
}

# Prints the major version of the Bazel on the PATH, or nothing for Debian's, which does not tell. Fails, saying what
# to do, if that Bazel cannot build this tree.
usable_bazel_version() {
    local version problem
    if ! command -v bazel >/dev/null; then
        problem="there is no bazel on the PATH"
    elif ! version=$(bazel --version); then
        problem="$(command -v bazel) does not run"
    elif [[ ! $version =~ bazel\ (([0-9]+)\.([0-9]+)[0-9.]*) ]]; then
        return 0
    elif ((BASH_REMATCH[2] > 7)); then
        problem="$(command -v bazel) is Bazel ${BASH_REMATCH[1]}, which is too new"
    elif ((BASH_REMATCH[2] * 100 + BASH_REMATCH[3] < 402)); then
        problem="$(command -v bazel) is Bazel ${BASH_REMATCH[1]}, which is too old"
    else
        echo "${BASH_REMATCH[2]}"
        return 0
    fi
    die "$problem. clpool needs Bazel 4.2 to 7. Do one of these:
  - with Bazelisk, set USE_BAZEL_VERSION=7.7.1;
  - put such a Bazel first on the PATH: Debian's package bazel-bootstrap, or bazel=7.7.1 from conda-forge;
  - for the library alone, which needs no Bazel, run: make install PREFIX=DIR"
}

# need_build_tools: after this, plain `bazel` works in the checkout.
need_build_tools() {
    local bazel_version options
    need_packages "${BUILD_PACKAGES[@]}"
    # Bazel comes apart from the rest, since some derivatives lack the package and it would clash with the makers' own.
    command -v bazel >/dev/null || need_packages bazel-bootstrap
    bazel_version=$(usable_bazel_version) || exit
    mkdir -p "$DEV_CACHE"/{actions,pocl}
    sh third_party/fetch.sh "$ARCHIVES" || echo "dev: leaving the third-party archives for Bazel to download" >&2
    options="# Written by ./dev.
build --distdir='$ARCHIVES' --disk_cache='$DEV_CACHE/actions'
query --distdir='$ARCHIVES'
build --sandbox_writable_path='$DEV_CACHE/pocl'
test --test_env=POCL_CACHE_DIR='$DEV_CACHE/pocl'"
    if [[ $bazel_version == 7 ]]; then
        options+=$'\ncommon --noenable_bzlmod'
    fi
    if [[ $(cat .bazelrc.local 2>/dev/null) != "$options" ]]; then
        echo "$options" >.bazelrc.local
    fi
}

# ---- Building ----

# run_bazel COMMAND ARG...
run_bazel() {
    need_build_tools
    bazel "$@"
}

# build_quietly ARG...: `bazel build` that shows progress on a terminal, and otherwise only what went wrong.
build_quietly() {
    local progress=--noshow_progress
    if [[ -t 2 ]]; then progress=--show_progress; fi
    run_bazel build "$progress" --show_result=0 --ui_event_filters=-info "$@" >&2
}

# built_program //PACKAGE:NAME [BAZEL_OPTION...]: builds a program and prints its absolute path.
built_program() {
    local path=${1#//}
    build_quietly "$@" || return
    realpath "bazel-bin/${path/://}"
}

# run_program //PACKAGE:NAME ARG...: builds a program and runs it in the caller's folder.
run_program() {
    local program
    program=$(built_program "$1") || return
    (cd "$CALLER_DIR" && "$program" "${@:2}")
}

# Plain mpiexec may belong to another MPI.
mpi_launcher() {
    command -v mpiexec.mpich || echo mpiexec
}

library_version() {
    sh "$ROOT/tools/package/version.sh"
}

# need_local_install: installs the library into build/prefix, sets $PREFIX to that, and exports the variables
# through which pkg-config and the dynamic loader find it.
need_local_install() {
    PREFIX=$ROOT/build/prefix
    bash tools/dev/install.sh --prefix "$PREFIX" >/dev/null
    export PKG_CONFIG_PATH=$PREFIX/lib/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
    export LD_LIBRARY_PATH=$PREFIX/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
}

# need_haskell: installs GHC and the package's dependencies. Cabal then knows of no other source of packages.
need_haskell() {
    need_packages ghc cabal-install libghc-{async,hspec,quickcheck2,vector}-dev
    export CABAL_DIR=$DEV_CACHE/cabal
    mkdir -p "$CABAL_DIR"
    touch "$CABAL_DIR/config"
}

# build_haskell: builds all of bindings/haskell, with warnings as errors, and moves there. What it builds must run
# without LD_LIBRARY_PATH.
build_haskell() {
    need_haskell
    need_local_install
    unset LD_LIBRARY_PATH
    cd bindings/haskell
    if [[ $PREFIX/include/clpool.h -nt dist-newstyle ]]; then # Cabal does not watch the header
        rm -rf dist-newstyle
    fi
    cabal build -v1 --offline all 2>&1 | sed -E '/^(\[|Preprocessing|Linking|Warning: No remote|one specified)/d' >&2
}

# ---- Running several checks ----

PASSED=0
OUTCOMES=()
FAILURE_ENDINGS=()
ENDING_LINES=120

# run_step NAME COMMAND...: runs the command, which stops at its first error, and notes the outcome for
# report_steps. Never call it as a condition: the shell would then ignore errors inside the command.
run_step() {
    local name=$1 start=$SECONDS status outcome=FAILED log
    log=$(mktemp)
    echo "==== $name"
    set +e
    (
        set -e
        "${@:2}"
    ) 2>&1 | tee "$log"
    status=${PIPESTATUS[0]}
    set -e
    if ((status == 0)); then
        outcome=passed
        PASSED=$((PASSED + 1))
    else
        FAILURE_ENDINGS+=("==== $name FAILED; its output ended with:" "$(tail -n "$ENDING_LINES" "$log")")
    fi
    rm -f "$log"
    OUTCOMES+=("$(printf '%-6s %4d s  %s' "$outcome" $((SECONDS - start)) "$name")")
}

# report_steps: prints each step's outcome and time, and fails if any step did. It repeats how failed steps ended,
# since a CI service may keep only the end of the output.
report_steps() {
    local failed=$((${#OUTCOMES[@]} - PASSED))
    printf '%s\n' "${FAILURE_ENDINGS[@]}" '' "${OUTCOMES[@]}" "$PASSED passed, $failed failed"
    ((failed == 0))
}
