#!/bin/bash
# Runs every case in the folders here, on each library that fits it.
# shellcheck source=tests/support/harness.sh
. "$(dirname "$0")/../support/harness.sh"
# shellcheck source=tests/support/cases.sh
. "$ROOT/tests/support/cases.sh"

run_all_on() {
	local library=$1 api=$2 source name
	for source in "$ROOT"/tests/cases/*/*.{c,f90}; do
		name=${source#"$ROOT/tests/cases/"}
		if [ "$(header_of "$source" api)" = "$api" ]; then
			run_test "${name%.*} [$library]" run_case "$source" "$library"
		fi
	done
}

# A hung case mostly sleeps, so the libraries can share the processors.
run_all_on openmpi mpi >"$SCRATCH/openmpi.log" &
run_all_on mpich mpi >"$SCRATCH/mpich.log" &
run_all_on fabric fabric
wait
cat "$SCRATCH"/{openmpi,mpich}.log
