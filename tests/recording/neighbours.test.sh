#!/bin/bash
# Recording beside other LTTng users, other jobs and other preloads, and on cramped nodes.
# shellcheck source=tests/recording/sandbox.sh
. "$(dirname "$0")/sandbox.sh"

# records_cleanly [PREFIX...]
records_cleanly() {
	expect_status 0 "$@" matchpoint run -o trace -- mpirun.mpich -n 2 "$JOB" ring:100
	expect_clean trace
}

# start_daemon [PREFIX...] starts an LTTng daemon that is not matchpoint's, with a session that records into `own`.
start_daemon() {
	"$@" lttng-sessiond --no-kernel --agent-tcp-port=5345 &
	DAEMON=$!
	eventually "$@" lttng --no-sessiond create own -o "$PWD/own"
	"$@" lttng enable-event -u 'matchpoint:process_*,lttng_ust_tracef:*'
	"$@" lttng start
}

# The daemon's session is still there, and is the only one.
end_daemon() {
	[ "$("$@" lttng list | grep -c '^ *[0-9]*) ')" = 1 ]
	"$@" lttng stop own
	babeltrace2 own >own.events
	kill "$DAEMON"
	wait "$DAEMON"
	rm -rf /dev/shm/lttng-ust-wait-* /run/lttng
}

build_traced_library() {
	cc -shared -fPIC -xc - -o traced.so -llttng-ust <<-END
		#include <lttng/tracef.h>
		__attribute__((constructor)) static void greet(void) { lttng_ust_tracef("hello"); }
	END
}

test_system_daemon_and_its_session() {
	start_daemon
	records_cleanly
	end_daemon
	[ "$(grep -c matchpoint:process_ended own.events)" = 2 ]
}

test_users_own_session() {
	add_user
	build_traced_library
	start_daemon "${USER_PREFIX[@]}"
	expect_status 0 "${USER_PREFIX[@]}" LD_PRELOAD="$PWD/traced.so" matchpoint run -o trace -- mpirun.mpich -n 2 "$JOB" ring:100
	expect_clean trace
	end_daemon "${USER_PREFIX[@]}"
	[ "$(grep -c matchpoint:process_ended own.events)" = 2 ]
	expect_text own.events hello
}

test_program_with_tracepoints_of_its_own() {
	build_traced_library
	expect_status 66 env LD_PRELOAD="$PWD/traced.so" matchpoint run -o trace -- mpirun.mpich -n 2 "$JOB" ring:100 hang
	expect_hang trace
	rm -f /dev/shm/lttng-ust-wait-*
}

test_two_jobs_on_one_node() {
	start matchpoint run -o first -- mpirun.mpich -n 3 "$JOB" mark:running until:end
	eventually test -e running
	matchpoint run -o second -- mpirun.mpich -n 2 "$JOB" hang || [ $? = 66 ]
	touch end
	expect_end 0
	expect_clean first
	expect_json report.json '.ranks == 3'
	expect_hang second
}

test_two_jobs_one_after_the_other() {
	expect_status 0 matchpoint run -o trace -- sh -c "mpirun.mpich -n 2 $JOB ring:1 && mpirun.mpich -n 3 $JOB ring:1"
	expect_clean trace
	expect_json report.json '.ranks == 5'
}

test_fork_and_system() {
	expect_status 0 matchpoint run -o trace -- "$JOB" ring:10 fork:end 'system:env >environment' ring:10
	touch end
	expect_clean trace
	! grep LTTNG environment || fail "the program's environment was changed"
}

test_programs_own_signal_handlers() {
	local signal steps=()
	for signal in INT TERM USR1 USR2 ALRM PIPE BUS RTMIN; do
		steps+=("catch:$(kill -l $signal)")
	done
	start matchpoint run -o trace -- mpirun.mpich -n 2 "$JOB" "${steps[@]}" mark:ready until:end await:caught
	eventually test -e ready
	for signal in INT TERM USR1 USR2 ALRM PIPE BUS RTMIN; do
		# shellcheck disable=SC2046 # one word for each
		kill -s $signal $(pids_of job.mpich)
	done
	touch end
	expect_end 0
	[ "$(grep -c caught out)" = 2 ]
	expect_clean trace
}

test_another_preloaded_library() {
	mpicc.mpich -shared -fPIC -xc - -o profiler.so <<-END
		#include <mpi.h>
		#include <stdio.h>
		int MPI_Finalize(void) { puts("profiled"); return PMPI_Finalize(); }
	END
	records_cleanly env LD_PRELOAD="$PWD/profiler.so"
	[ "$(grep -c profiled out)" = 2 ]
}

test_small_dev_shm() {
	mount -o remount,size=64k /dev/shm
	records_cleanly env UCX_TLS=self,tcp
}

test_full_dev_shm_costs_only_the_trace() {
	mount -o remount,size=4k /dev/shm
	head -c 4k /dev/zero >/dev/shm/filler
	expect_status 0 env UCX_TLS=self,tcp MATCHPOINT_OUTPUT=trace LD_PRELOAD="$LIBRARY" "$JOB" ring:10
	expect_text err 'not recorded: .*/dev/shm'
	rm /dev/shm/filler
}

test_256_processors_and_1024_descriptors() {
	echo 0-255 >possible
	mount --bind possible /sys/devices/system/cpu/possible
	records_cleanly prlimit --nofile=1024:1024
}

test_container_without_user_namespaces() {
	records_cleanly unshare --map-root-user sh -c 'echo 0 >/proc/sys/user/max_user_namespaces && exec "$@"' sh
}

test_abandoned_files_are_removed_by_the_next_job() {
	mkdir /tmp/matchpoint-lttng-killed
	touch -d yesterday /tmp/matchpoint-lttng-killed
	records_cleanly
}

run_sandboxed_tests "$@"
