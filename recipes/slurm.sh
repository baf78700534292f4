#!/usr/bin/env bash
# Runs one campaign as a Slurm job array, and merges the results into powercut.db.
# usage: slurm.sh SHARDS TRACE CHECK-OPTION...    in a directory that the nodes share
set -euo pipefail
shards=$1
shift
parts=$(mktemp -d shards.XXXXXX)

# A shard that finds a failure exits with 1, and has done its job.
sbatch --wait --job-name powercut --array "1-$shards" --output "$parts/%a.log" /dev/stdin "$parts" "$@" <<'JOB'
#!/usr/bin/env bash
parts=$1
shift
powercut check "$@" --jobs "${SLURM_CPUS_PER_TASK:-1}" --db "$parts/$SLURM_ARRAY_TASK_ID.db" \
    --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT" || (($? == 1))
JOB

powercut merge "$parts"/*.db
rm -r "$parts"
