#!/bin/sh
# run.sh [address] [thread]: runs the tests under each sanitizer, and fails if a test does or if there is any report.
set -eu
cd "$(dirname "$0")/../.."

# Synchronization's _MutexHandle._lockSlow and _unlockSlow; see support.c.
# shellcheck disable=SC2016
lock='$s15Synchronization12_MutexHandleV9_lockSlowyys6UInt32VF' unlock='$s15Synchronization12_MutexHandleV11_unlockSlowyyF'

swift_with_sanitizer() {
  # shellcheck disable=SC2086
  swift "$@" --scratch-path "$scratch" --sanitize "$sanitizer" -Xswiftc -warnings-as-errors \
    -Xlinker "$scratch/support.o" $wraps
}

interop() {
  SEALWICK_BIN=$scratch/debug/sealwick .deps/python/bin/python -m pytest -q -n 3 --dist loadfile "$@"
}

[ $# -gt 0 ] || set -- address thread
failed=0
for sanitizer; do
  scratch=$PWD/.build/$sanitizer
  rm -rf "$scratch/reports"
  mkdir -p "$scratch/reports"
  clang -c -fPIC -O1 "-fsanitize=$sanitizer" "-DREPORTS=\"$scratch/reports\"" "-DLOCK=\"$lock\"" "-DUNLOCK=\"$unlock\"" \
    "-DSYMBOLIZER=\"$(command -v llvm-symbolizer)\"" Tests/Sanitizers/support.c -o "$scratch/support.o"
  wraps=$(nm "$scratch/support.o" | sed -n 's/.* __wrap_/-Xlinker --wrap=/p')
  swift_with_sanitizer build --build-tests
  if [ "$sanitizer" = address ]; then
    # test_costs.py replaces malloc, as the sanitizer does.
    # Packages and the guide's examples are made from the ordinary builds.
    interop Tests/Interop --ignore Tests/Interop/costs/test_costs.py \
      --ignore Tests/Interop/shipping/test_packages.py --ignore Tests/Interop/clients/test_ios_guide.py || failed=1
    swift_with_sanitizer test || failed=1
  else
    interop Tests/Interop/proxy/test_reload.py Tests/Interop/proxy/test_drain.py Tests/Interop/signatures/test_replays.py \
      Tests/Interop/devices/test_assertions.py Tests/Interop/tokens/test_binding.py Tests/Interop/devices/test_enrolment.py \
      Tests/Interop/policy/test_rate_limits.py Tests/Interop/monitoring/test_admin.py Tests/Interop/tokens/test_tokens.py \
      Tests/Interop/proxy/test_large_bodies.py::test_bodies_at_the_edges_of_memory_arrive_whole \
      Tests/Interop/proxy/test_large_bodies.py::test_bodies_go_to_disk_when_their_shared_memory_is_used_up || failed=1
    swift_with_sanitizer test --filter 'StoreTests|TelemetryTests' || failed=1
  fi
  for report in "$scratch"/reports/*; do
    [ -f "$report" ] || continue
    swift demangle --simplified <"$report"
    failed=1
  done
done
exit "$failed"
