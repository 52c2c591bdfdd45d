#!/bin/bash
# The evidence outlives the job, and the job outlives its recorder.
# KILLS sets how many jobs are killed in each of the two campaigns, and SEED when.
# shellcheck source=tests/system/recording/sandbox.sh
. "$(dirname "$0")/sandbox.sh"

KILLS=${KILLS:-2}
TEST_SECONDS=$((200 + 20 * KILLS))

sleep_ms() {
	sleep "$(($1 / 1000)).$(printf %03d $(($1 % 1000)))"
}

# start_victim NUMBER STEP... varies the library, the way to launch and the number of ranks.
start_victim() {
	local libraries=(mpich openmpi) library launch
	library=${libraries[$1 % 2]}
	launch=("mpirun.$library" -n $((2 + RANDOM % 3)) "./job.$library" "${@:2}")
	rm -rf killed ./*.mark
	if ((RANDOM % 2)); then
		start_killable matchpoint run -o killed --hang-timeout 0 -- "${launch[@]}"
	else
		start_killable env MATCHPOINT_OUTPUT=killed LD_PRELOAD="$LIBRARY" "${launch[@]}"
	fi
}

test_hung_jobs_killed_whole_are_explained() {
	RANDOM=${SEED:-1}
	for ((victim = 0; victim < KILLS; victim++)); do
		start_victim $victim post ring:$((RANDOM % 200)) mark:hung.mark hang
		eventually test -e hung.mark
		sleep_ms $((2000 + RANDOM % 500))
		kill_whole
		expect_hang killed
		expect_json report.json '(.complete | not) and any(.missing[]; test("without an ending"))'
	done
}

# Some die as they start, some in the midst of traffic, and some as the hang begins.
test_jobs_killed_early_are_not_accused() {
	local status
	RANDOM=${SEED:-1}
	for ((victim = 0; victim < 2 * KILLS; victim++)); do
		start_victim $victim ring:$((RANDOM % 1000)) burst:$((RANDOM * 8)) hang
		sleep_ms $((RANDOM % (victim % 4 < 2 ? 500 : 2000)))
		kill_whole
		status=0
		matchpoint explain --json killed >report.json 2>err || status=$?
		case $status in
		0) expect_json report.json 'all(.findings[]; .severity == "note")' ;;
		66) expect_hang killed ;;
		125) expect_text err 'no (matchpoint )?event|no CTF metadata|No such file' ;;
		*) fail "explain exited $status" ;;
		esac
	done
}

test_hung_ranks_killed_before_their_recorder() {
	start setsid env MATCHPOINT_OUTPUT=trace LD_PRELOAD="$LIBRARY" mpirun.mpich -n 3 "$JOB" hang
	eventually report trace "$(hang_filter)" 2>/dev/null
	# shellcheck disable=SC2046 # one word for each
	kill -KILL $(pids_of job.mpich) "$STARTED"
	eventually is_alone
	expect_hang trace
}

test_crash_is_explained() {
	expect_status 66 matchpoint run -o trace -- mpirun.mpich -n 2 "$JOB" ring:100 "die:$(kill -l SEGV)" ring:1
	expect_report trace '.findings[0] | .kind == "peer-lost" and (.message | test("^rank 1 (crashed|died)"))'
	expect_json report.json '.complete | not'
}

test_abort_keeps_its_status_and_line() {
	expect_status 9 matchpoint run -o trace -- mpirun.openmpi -n 2 "$OPENMPI_JOB" ring:100 abort:9 ring:1
	expect_report trace "any(.findings[].locations[].stack[0]; .line == $(line_marked ABORTED))"
}

test_killed_process_costs_its_neighbour_no_event() {
	[ "$(nproc)" -gt 1 ] || skip 'it needs two processors'
	expect_status 0 matchpoint run -o trace -- bash -c "
		$JOB mark:first until:end ring:1000 &
		until [ -e first ]; do sleep 0.05; done
		$JOB mark:second burst:1000000000 &
		until [ -e second ]; do sleep 0.01; done
		kill -KILL \$!
		touch end
		wait"
	expect_report trace '[.missing[] | select(test("rank 0"))] == [] and any(.missing[]; test("rank 1"))'
}

# outlive SIGNAL NAME [WARNING]
outlive() {
	start matchpoint run -o trace -- mpirun.mpich -n 2 "$JOB" mark:running until:end burst:120000 mark:finished
	eventually report trace '.ranks == 2' 2>/dev/null
	VICTIM=$(pids_of "$2" | head -n 1)
	kill "-$1" "$VICTIM"
	[ -z "${3:-}" ] || eventually grep -q "$3" err
	touch end
	expect_end 0
	[ -e finished ]
	expect_report trace '(.complete | not) and .findings == []'
}

test_job_outlives_its_recorder() {
	outlive KILL matchpoint-node 'lost its recorder'
	# The next job removes what the recorder left.
	expect_status 0 matchpoint run -o next -- "$JOB"
}

test_job_outlives_the_session_daemon() {
	outlive KILL lttng-sessiond 'warning: .*ends here'
}

test_job_outlives_the_consumer() {
	outlive KILL lttng-consumerd 'warning: .*ends here'
}

test_job_outlives_a_stuck_consumer() {
	outlive STOP lttng-consumerd
	kill -KILL "$VICTIM" || true
}

test_job_runs_without_lttng() {
	mkdir broken
	printf '#!/bin/sh\necho no licence >&2\n' | install /dev/stdin broken/lttng-sessiond
	PATH=$PWD/broken:$PATH expect_status 3 matchpoint run -o trace -- mpirun.mpich -n 2 "$JOB" ring:10 mark:finished exit:3
	[ -e finished ]
	expect_text err 'not recorded: lttng-sessiond did not start: no licence'
}

test_flight_recording_wraps_and_names_an_early_receive() {
	local size=$((512 << 10)) rounds=200000
	start matchpoint run -o trace --flight-recorder 512K -- mpirun.mpich -n 2 "$JOB" post burst:$rounds hang
	while kill -0 "$STARTED" 2>/dev/null; do
		[ "$(find trace -type f -printf '%s\n' 2>/dev/null | jq -s 'add // 0')" -le $size ]
		sleep 0.1
	done
	expect_end 66
	expect_text err early
	expect_text err '^  message .* job.c:[0-9]+ hang'
	expect_hang trace
	[ "$(find trace -type f -printf '%s\n' | jq -s add)" -le $size ]
	# It has wrapped 100 times: these events take about 70 bytes each.
	expect_json report.json "[.missing[] | scan(\"those ([0-9]+) events\")[0] | tonumber][0] * 48 > 100 * $size"
}

# The job is far too busy for all its events to be written, so the stall itself has to bring its state to the disk.
test_flight_recordings_killed_whole_are_explained() {
	RANDOM=${SEED:-1}
	for ((victim = 0; victim < KILLS; victim++)); do
		MATCHPOINT_FLIGHT_RECORDER=2M start_victim $victim post burst:$((100000 + 4 * RANDOM)) mark:hung.mark hang
		eventually test -e hung.mark
		sleep_ms $((2000 + RANDOM % 500))
		kill_whole
		expect_hang killed
	done
}

# The kill may come as the consumer has just emptied its oldest file, or has written only part of a packet.
test_consumer_killed_at_work_hides_no_hang() {
	local files
	start_killable matchpoint run -o killed --flight-recorder "$(nproc)M" --hang-timeout 0 -- \
		mpirun.mpich -n 2 "$JOB" post burst:40000 hang
	eventually report killed "$(hang_filter)" 2>/dev/null
	kill_whole
	mapfile -t files < <(ls -tr killed/*/ust/uid/*/*/events_0_*)
	[ ${#files[@]} = 4 ]
	LD_PRELOAD=$ROOT/build/lib/matchpoint/daemon-shim.so dd if=/dev/null of="${files[0]}" status=none
	[ ! -s "${files[0]}" ]
	expect_hang killed
	head -c 4096 "${files[1]}" >>"${files[3]}"
	expect_hang killed
}

# The tracepoints are written later and in batches, yet stock babeltrace2 finds them in order and at their own times.
test_events_keep_their_times() {
	local rank before after time
	expect_status 0 matchpoint run -o trace -- mpirun.mpich -n 3 "$JOB" ring:2000 clock ring:2000
	babeltrace2 --clock-cycles --no-delta trace >events
	while read -r rank before after; do
		time=$(grep "send_posted.* rank = $rank,.* tag = 77," events | sed -E 's/^\[0*([0-9]+)\].*/\1/')
		# The counter is converted to the kernel's time with an error of less than a microsecond.
		((time >= before - 1000 && time <= after + 1000)) || fail "$time is not from $before to $after"
	done <out
	[ "$(wc -l <out)" = 3 ]
}

test_a_killed_process_loses_no_event() {
	expect_status 9 matchpoint run -o trace --fail-on never -- mpirun.mpich -n 2 "$JOB" burst:10000 "die:$(kill -l KILL)" ring:1
	[ "$(babeltrace2 trace | grep -c 'recv_matched.* rank = 1,.* size = 4,')" = 10000 ]
}

test_live_job_is_read_and_not_disturbed() {
	start matchpoint run -o trace -- mpirun.mpich -n 2 "$JOB" until:end
	eventually report trace '.ranks == 2' 2>/dev/null
	for _ in 1 2 3 4 5; do
		expect_report trace '.findings == [] and any(.missing[]; test("still running"))'
		matchpoint queues --json trace | jq -e . >/dev/null
	done
	touch end
	expect_end 0
	expect_clean trace
}

# A copy has no lock, as on a file system whose locks stay on their node.
test_live_job_is_known_on_another_node_without_its_lock() {
	start matchpoint run -o trace -- mpirun.mpich -n 2 "$JOB" until:end
	eventually report trace '.ranks == 2' 2>/dev/null
	mkdir copy
	cp -r trace/* copy
	touch end
	expect_end 0
	echo '1 another-node' | tee copy/*/recording >/dev/null
	expect_report copy 'any(.missing[]; test("still running"))'
	touch -d '1 minute ago' copy/*/recording
	expect_report copy 'any(.missing[]; test("still running")) | not'
}

test_killed_job_is_over_before_its_recorder_leaves() {
	start matchpoint run -o trace -- sh -c "$JOB mark:running until:never; while [ ! -e end ]; do sleep 0.05; done"
	eventually test -e running
	kill -KILL "$(pids_of job.mpich)"
	eventually report trace 'any(.missing[]; test("stops without an ending"))' 2>/dev/null
	touch end
	expect_end 0
}

test_burst_loses_no_event() {
	expect_status 0 matchpoint run -o trace -- "$JOB" burst:200000
	expect_text err 'no findings'
	expect_clean trace
}

run_sandboxed_tests "$@"
