#!/usr/bin/env bash
# [FILE...]: ormolu and hlint; with no file also -Wall -Werror, and Haddock on every export.
source "$(dirname "$0")/common.sh"

need_packages hlint ormolu
select_files '*.hs' "$@"
status=0
if ((${#FILES[@]} > 0)); then
    ormolu --mode check "${FILES[@]}" || status=1
    hlint --hint=bindings/haskell/.hlint.yaml "${FILES[@]}" || status=1
fi

if (($# == 0)); then
    build_haskell
    report=$(cabal haddock --offline --builddir="$ROOT/build/haddock" --disable-optimization lib:clpool 2>&1) ||
        die "$report"
    # It reports on the hidden modules too.
    exposed=$(sed -n '/exposed-modules:/,/^$/s/^    //p' clpool.cabal | paste -sd '|')
    coverage=$(grep -E "% .* in '($exposed)'" <<<"$report") || die "Haddock reported no coverage"
    if grep -v '^ *100%' <<<"$coverage"; then
        die "exports of these modules lack Haddock; cabal haddock names them"
    fi
fi
exit "$status"
