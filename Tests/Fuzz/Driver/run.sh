#!/bin/sh
# run.sh [TARGET...]: fuzzes each target in turn, or all of them, for FUZZ_SECONDS. `make fuzz` builds the binary.
# Corpora stay in .build/fuzz, so the next run goes on from this one. runs.tsv there has a line for every run.
set -eu
cd "$(dirname "$0")/../../../.build/fuzz"
binary=${FUZZ_BINARY:-release/fuzz}
seconds=${FUZZ_SECONDS:-600}

# The journal's target synchronises files for every input, which is quick only in memory.
TMPDIR=$(mktemp -d -p /dev/shm 2>/dev/null || mktemp -d)
export TMPDIR
trap 'rm -rf "$TMPDIR"' EXIT
# Swift's own crash handler would end the process before libFuzzer saves the input.
export SWIFT_BACKTRACE=enable=no
# Swift keeps tags in pointers, so the leak check takes live objects for lost ones. libFuzzer still limits memory.
export ASAN_OPTIONS=detect_leaks=0

mkdir -p logs faults
[ -f runs.tsv ] || printf 'target\tstatus\tcpu_seconds\texecutions\n' >runs.tsv
targets=${*:-$("$binary")}
failed=0
for target in $targets; do
  mkdir -p "corpus/$target"
  log=logs/$target.log
  status=0
  (
    code=0
    SEALWICK_FUZZ_TARGET=$target SEALWICK_FUZZ_SEEDS=corpus/$target nice -n 19 "$binary" "corpus/$target" \
      -max_total_time="$seconds" -max_len=4096 -timeout=120 -print_final_stats=1 -artifact_prefix="faults/$target-" ||
      code=$?
    times
    exit "$code"
  ) >"$log" 2>&1 || status=$?
  cpu=$(tail -n 1 "$log" | awk -F '[ms ]+' '{ printf "%d", 60 * ($1 + $3) + $2 + $4 }')
  executions=$(awk '/^stat::number_of_executed_units/ { print $2 }' "$log" | tail -n 1)
  printf '%s\t%s\t%s\t%s\n' "$target" "$status" "$cpu" "${executions:-0}" | tee -a runs.tsv
  if [ "$status" -ne 0 ]; then
    echo "$target failed; see .build/fuzz/$log" >&2
    failed=1
  fi
done
exit "$failed"
