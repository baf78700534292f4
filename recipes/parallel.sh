#!/usr/bin/env bash
# Spreads one campaign over GNU parallel's job slots, and merges the results into powercut.db.
# usage: parallel.sh SHARDS TRACE CHECK-OPTION...
#
# For other machines that share this directory: PARALLEL='--sshlogin a,b --workdir .' parallel.sh ...
set -euo pipefail
shards=$1
shift
parts=$(mktemp -d shards.XXXXXX)

# A shard that finds a failure exits with 1, and has done its job. The user's words reach it as
# one variable, so that parallel leaves any {} in them alone.
POWERCUT_WORDS=$(printf '%q ' "$@")
export POWERCUT_WORDS
# shellcheck disable=SC2016
seq "$shards" | SHELL=$BASH parallel --will-cite --env POWERCUT_WORDS --halt now,fail=1 \
    'eval "powercut check $POWERCUT_WORDS"' --jobs 1 --shard "{}/$shards" --db "$parts/{}.db" '>/dev/null || (($? == 1))'

powercut merge "$parts"/*.db
rm -r "$parts"
