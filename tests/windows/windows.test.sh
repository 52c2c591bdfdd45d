#!/bin/bash
# One-sided programs under the preloaded library. MPI_LIBRARIES lists suffixes of mpicc and mpirun.
# shellcheck source=tests/support/harness.sh
. "$(dirname "$0")/../support/harness.sh"

# launch STATUS LIBRARY RANKS SOURCE [FLAG...] leaves the report in `report.json`.
launch() {
	local program
	program=$(build_program "$2" "$ROOT/tests/windows/$4")
	expect_status "$1" matchpoint run -o trace "${@:5}" -- "mpirun.$2" -n "$3" "$program"
	matchpoint explain --json trace >report.json || [ $? = 66 ]
}

runs_clean() {
	launch 0 "$@"
	expect_json report.json '.complete and .findings == [] and .traffic.engine_messages > 0 and .traffic.forwarded_calls == {}'
}

# Only dynamic windows, and scattered or atomic operations on created ones, need their target to answer.
stays_in_shared_memory() {
	runs_clean "$1" 2 bindings.f90
	babeltrace2 trace >events
	[ "$(grep -c window_accessed events)" = 6 ]
	[ "$(grep -c remote_posted events)" = 0 ]
}

returns_errors() {
	launch 0 "$1" 2 errors.c "${@:2}"
	expect_json report.json '.findings | length > 0 and all(.kind == "invalid-argument" and .severity == "warning")'
}

runs_untraced() {
	expect_status 0 matchpoint run --no-trace -- "mpirun.$1" -n 2 "$(build_program "$1" "$ROOT/tests/windows/operations.c")"
}

read -ra libraries <<<"${MPI_LIBRARIES:-openmpi mpich}"
for library in "${libraries[@]}"; do
	run_test "windows: operations [$library]" runs_clean "$library" 3 operations.c
	run_test "windows: errors [$library]" returns_errors "$library"
	run_test "windows: Fortran [$library]" stays_in_shared_memory "$library"
done
library=${libraries[0]}
run_test "windows: untraced [$library]" runs_untraced "$library"
run_test "windows: over libfabric [$library]" runs_clean "$library" 3 operations.c --rails ofi
run_test "windows: under chaos [$library]" runs_clean "$library" 2 operations.c --chaos 1 --check-buffers --strict
run_test "windows: threads [$library]" runs_clean "$library" 2 threads.c
