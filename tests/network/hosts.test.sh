#!/bin/bash
# Jobs that span hosts, and what is reported when the network between them fails.
[ -n "${CLUSTER:-}" ] || exec "$(dirname "$0")/cluster" "$0"
# shellcheck source=tests/support/harness.sh
source "$(dirname "$0")/../support/harness.sh"
# shellcheck source=tests/support/cases.sh
source "$ROOT/tests/support/cases.sh"

CASES=$ROOT/tests/cases
TRANSFERS=$ROOT/tests/network/transfers.c
ONE_RAIL=--rails=shm,ofi::eth1
TWO_RAILS=--rails=ofi::eth1,ofi::eth2

# Prints a command that makes birch do this to the large packets that reach it on eth1.
to_large_packets() {
	echo "nft 'add table ip fault; add chain ip fault in { type filter hook input priority 0; };" \
		"add rule ip fault in iifname eth1 ip length > 1000 $1'"
}

# transfer STATUS LIBRARY FAULT FLAG... runs transfers.c from ash to birch, where FAULT is run in the third round.
transfer() {
	local status=$1 library=$2 fault=$3
	shift 3
	rsh birch 'nft flush ruleset && ip link set eth1 up'
	expect_status "$status" matchpoint run -o trace "$@" -- \
		"mpirun.$library" -n 2 "$(build_program "$library" "$TRANSFERS")" "$fault"
	matchpoint explain --json trace >report.json || [ $? = 66 ]
	rsh birch 'nft flush ruleset && ip link set eth1 up'
	! grep 'is wrong' out
}

# expect_only_error KIND REGEX...: the report points at the send and the receive, and says all these things.
expect_only_error() {
	local marker words
	expect_json report.json "[.findings[] | select(.severity == \"error\").kind] == [\"$1\"]"
	for marker in SEND RECEIVE; do
		expect_json report.json "any(.findings[0].locations[].stack[]; .line == $(grep -n "// $marker" "$TRANSFERS" | cut -d: -f1))"
	done
	for words in "${@:2}"; do
		expect_text err "$words"
	done
}

test_a_job_uses_shared_memory_within_a_host_and_libfabric_between_hosts() {
	run_case "$CASES/mpi-correct/waitall-over-every-kind-of-request.c" openmpi
}

test_large_packets_dropped_in_mid_transfer() {
	transfer 66 openmpi "$(to_large_packets 'quota over 1500 kbytes drop')" "$ONE_RAIL" --hang-timeout 3
	expect_only_error transfer-stalled 'eth1' 'unanswered'
}

test_a_reset_connection() {
	transfer 66 mpich "$(to_large_packets 'quota over 1500 kbytes meta l4proto tcp reject with tcp reset')" "$ONE_RAIL"
	expect_only_error peer-lost 'eth1' 'was reset'
}

test_a_killed_peer() {
	# shellcheck disable=SC2016 # for the rank's shell
	transfer 66 openmpi 'kill -KILL $PPID' "$ONE_RAIL"
	expect_json report.json '[.findings[] | select(.severity == "error").kind] == ["peer-lost"]'
}

test_a_job_finishes_when_one_of_two_rails_goes_down() {
	transfer 0 mpich 'ip link set eth1 down' "$TWO_RAILS"
	expect_text out 'round 6 is right'
}

test_a_flipped_byte() {
	transfer 66 openmpi "$(to_large_packets 'numgen inc mod 1000000 == 0 @th,1600,8 set 0xff')" "$ONE_RAIL" --check-buffers
	expect_only_error payload-corrupt 'eth1'
}

run_tests
