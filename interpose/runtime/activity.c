// Tells a process that works from one that only polls, sleeps or is blocked, by watching its threads from outside.
#include <dirent.h>
#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

#include "interpose/runtime/idle.h"
#include "interpose/runtime/private.h"
#include "trace/base/alloc.h"
#include "trace/base/linux.h"
#include "trace/base/system.h"

// The processor time that a polling loop may use outside the library and still count as idle. A Python loop uses about
// half of POLL_ALLOWANCE.
#define POLL_ALLOWANCE MP_MICROSECOND
#define PREEMPTION_ALLOWANCE (5 * MP_MICROSECOND)
#define SLEEP_ALLOWANCE (100 * MP_MICROSECOND)
// After a long sleep the caches are cold, and a turn of a Python loop can cost this much more.
#define COLD_ALLOWANCE (150 * MP_MICROSECOND)
#define NOISE_ALLOWANCE (500 * MP_MICROSECOND)
// A thread has stopped polling once it pauses for twice its longest earlier pause, plus this.
#define POLL_GRACE (300 * MP_MILLISECOND)

enum {
	MISSES_IN_A_LOOP = 3,
	// COLD_ALLOWANCE covers at most this fraction of the time between polls.
	COLD_DIVISOR = 8,
	// A worker that runs many short tasks is often caught between two, but not this many times in a row.
	IDLE_SAMPLES_NEEDED = 6,
};

// Running totals. The monitor looks at how fast they grow.
struct effort {
	uint64_t cpu_ns, outside_ns; // on the processor; between one failed poll and the next
	uint64_t misses, sleeps, preemptions;
};

// A thread as the monitor sees it from outside, while the process makes no progress.
struct mp_watched_thread {
	pid_t id;
	struct effort last, recent;
	uint64_t misses_seen, last_miss_seen, longest_gap;

	enum mp_idleness idleness; // at its last stack sample
	bool is_sample_asleep;
	unsigned idle_samples; // in a row, while running
	struct mp_sample_request *request;
};

enum thread_state {
	THREAD_WORKING,
	THREAD_ASLEEP,
	THREAD_WAITING, // on a lock, condition or semaphore, which a timer or another process may release
	THREAD_POLLING,
	THREAD_IN_HOST,
	THREAD_BLOCKED,
	THREAD_CANNOT_ACT, // on the evidence, until another thread does
	THREAD_STATES,
};

static uint64_t number_after(const char *text, const char *label)
{
	const char *found = strstr(text, label);
	return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

static struct effort effort_of(pid_t id, const struct mp_thread *caller, const char *status)
{
	return (struct effort){
	        .cpu_ns = mp_thread_cpu_time(id),
	        .outside_ns = caller ? caller->outside_ns : 0,
	        .misses = caller ? caller->misses + caller->timeouts : 0,
	        .sleeps = number_after(status, "\nvoluntary_ctxt_switches:"),
	        .preemptions = number_after(status, "\nnonvoluntary_ctxt_switches:"),
	};
}

// An exponentially weighted sum, so that one noisy reading does not change the result.
static uint64_t fade(uint64_t recent, uint64_t last, uint64_t now)
{
	return recent - (recent + 3) / 4 + (now - last);
}

static void observe(struct mp_watched_thread *seen, struct effort effort, uint64_t now)
{
	struct effort last = seen->last, recent = seen->recent;
	seen->recent = (struct effort){fade(recent.cpu_ns, last.cpu_ns, effort.cpu_ns),
	                               fade(recent.outside_ns, last.outside_ns, effort.outside_ns),
	                               fade(recent.misses, last.misses, effort.misses),
	                               fade(recent.sleeps, last.sleeps, effort.sleeps),
	                               fade(recent.preemptions, last.preemptions, effort.preemptions)};
	seen->last = effort;
	if (effort.misses == last.misses)
		return;
	if (seen->last_miss_seen && now - seen->last_miss_seen > seen->longest_gap)
		seen->longest_gap = now - seen->last_miss_seen;
	seen->last_miss_seen = now;
	seen->misses_seen += effort.misses - last.misses;
}

static bool keeps_polling(const struct mp_watched_thread *seen, uint64_t now)
{
	return seen->longest_gap && seen->misses_seen >= MISSES_IN_A_LOOP &&
	       now - seen->last_miss_seen <= 2 * seen->longest_gap + POLL_GRACE;
}

static bool computes(const struct effort *effort, bool is_between_polls)
{
	uint64_t spent = is_between_polls && effort->outside_ns < effort->cpu_ns ? effort->outside_ns : effort->cpu_ns;
	uint64_t cold = MIN(effort->sleeps * COLD_ALLOWANCE, effort->outside_ns / COLD_DIVISOR);
	return spent > NOISE_ALLOWANCE + effort->misses * POLL_ALLOWANCE + effort->sleeps * SLEEP_ALLOWANCE + cold +
	                       effort->preemptions * PREEMPTION_ALLOWANCE;
}

static void note_sample(struct mp_watched_thread *seen, const struct mp_stack_sample *sample)
{
	enum mp_idleness idleness = mp_idleness_of(sample);
	if (idleness != seen->idleness)
		MP_LOG("thread %d is now %s", seen->id, mp_idleness_name(idleness));
	seen->idleness = idleness;
	seen->is_sample_asleep = sample->is_asleep;
	seen->idle_samples = idleness == MP_IDLE_WORKER && !sample->is_asleep ? seen->idle_samples + 1 : 0;
}

// A running thread's sample comes one monitor period after it is requested. One thread that computes settles the
// matter, so the others are left alone for as long as it does.
static void sample_thread(struct mp_watched_thread *seen, bool has_run, bool samples_running)
{
	struct mp_stack_sample sample;
	bool has_sample = mp_sample_sleeping_thread(seen->id, &sample);
	if (has_sample)
		mp_cancel_sample(&seen->request);
	else
		has_sample = mp_collect_sample(&seen->request, &sample);

	if (has_sample) {
		note_sample(seen, &sample);
		bool is_busy = !sample.is_asleep && seen->idleness == MP_NOT_IDLE;
		if (is_busy ? !mp_process.busy_thread : mp_process.busy_thread == seen->id)
			mp_process.busy_thread = is_busy ? seen->id : 0;
	} else if (has_run && seen->idleness != MP_LIBRARY_THREAD) {
		seen->idleness = MP_NOT_IDLE;
		seen->is_sample_asleep = false;
		seen->idle_samples = 0;
	}
	bool is_wanted =
	        mp_process.busy_thread ? mp_process.busy_thread == seen->id : seen->idleness != MP_LIBRARY_THREAD;
	if (samples_running && is_wanted && !seen->request && !(has_sample && sample.is_asleep))
		seen->request = mp_request_sample(seen->id);
}

// `is_still` says that the thread has slept since it was last judged.
static bool cannot_act(const struct mp_watched_thread *seen, bool is_still)
{
	return seen->idleness == MP_LIBRARY_THREAD || seen->idle_samples >= IDLE_SAMPLES_NEEDED ||
	       (is_still && (seen->idleness == MP_IDLE_WORKER || seen->idleness == MP_WAITS_FOR_THREAD));
}

static bool is_ours_or_dead(const char *status)
{
	return strstr(status, "Name:\t" MP_THREAD_NAME "\n") || strstr(status, "Name:\t" MP_LTTNG_THREAD_NAME "\n") ||
	       strstr(status, "State:\tZ");
}

static bool is_inside(const struct mp_thread *caller)
{
	return caller && (caller->is_blocked || caller->host_depth);
}

static enum thread_state judge_thread(const struct mp_thread *caller, struct mp_watched_thread *seen, uint64_t now,
                                      bool samples_running)
{
	char status[4096];
	if (mp_read_file(status, sizeof status, "/proc/self/task/%d/status", seen->id) <= 0)
		return mp_tgkill(mp_process.pid, seen->id, 0) == 0 ? THREAD_WORKING : THREAD_CANNOT_ACT;
	if (is_ours_or_dead(status))
		return THREAD_CANNOT_ACT;
	struct effort effort = effort_of(seen->id, caller, status);
	bool is_new = !seen->last.cpu_ns, has_run = effort.cpu_ns != seen->last.cpu_ns,
	     has_polled = effort.misses != seen->last.misses;
	if (is_new || is_inside(caller))
		seen->last.cpu_ns = effort.cpu_ns;
	if (is_new)
		seen->last = effort;
	observe(seen, effort, now);

	if (is_inside(caller))
		return caller->is_blocked && !caller->involves_host ? THREAD_BLOCKED : THREAD_IN_HOST;
	bool is_runnable = strstr(status, "State:\tR"), is_in_loop = keeps_polling(seen, now);
	bool is_still = !has_run && !is_runnable;
	if (is_new)
		return THREAD_WORKING;
	if (!is_still)
		seen->is_sample_asleep = false;
	if (!is_in_loop && !seen->is_sample_asleep)
		sample_thread(seen, has_run, samples_running);
	if (!is_in_loop && cannot_act(seen, is_still))
		return THREAD_CANNOT_ACT;
	if (computes(&seen->recent, has_polled) || (is_runnable && !is_in_loop))
		return THREAD_WORKING;
	if (is_in_loop)
		return THREAD_POLLING;
	return is_still && seen->idleness == MP_WAITS_ON_FUTEX ? THREAD_WAITING : THREAD_ASLEEP;
}

static struct mp_thread *find_caller(const struct mp_runtime_private *internal, pid_t id)
{
	struct mp_thread *caller = internal->threads;
	while (caller && caller->id != id)
		caller = caller->next;
	return caller;
}

// Adds up what a thread does in each API. Returns null if it has called none.
static const struct mp_thread *sum_calls(pid_t id, struct mp_thread *sum)
{
	*sum = (struct mp_thread){0};
	MP_EACH_API (runtime) {
		const struct mp_thread *caller = find_caller(runtime->internal, id);
		if (!caller)
			continue;
		sum->id = id;
		sum->is_blocked |= caller->is_blocked;
		sum->involves_host |= caller->is_blocked && caller->involves_host;
		sum->host_depth += caller->host_depth;
		sum->misses += caller->misses;
		sum->timeouts += caller->timeouts;
		sum->outside_ns += caller->outside_ns;
	}
	return sum->id ? sum : NULL;
}

static int compare_ids(const void *a, const void *b)
{
	return ((const struct mp_watched_thread *)a)->id - ((const struct mp_watched_thread *)b)->id;
}

// Replaces the list of watched threads with `watched`, which is sorted, and keeps what is known of each.
static void set_watched_threads(struct mp_watched_thread *watched, size_t count)
{
	for (size_t i = 0; i < mp_process.watched_count; i++) {
		struct mp_watched_thread *earlier = &mp_process.watched[i];
		struct mp_watched_thread *same =
		        count ? bsearch(earlier, watched, count, sizeof *watched, compare_ids) : NULL;
		if (same)
			*same = *earlier;
		else
			mp_cancel_sample(&earlier->request);
		if (!same && mp_process.busy_thread == earlier->id)
			mp_process.busy_thread = 0;
	}
	free(mp_process.watched);
	mp_process.watched = watched;
	mp_process.watched_count = count;
}

// If the threads cannot be listed, none is watched, and the process counts as asleep.
static void update_watched_threads(void)
{
	struct mp_watched_thread *watched = NULL;
	size_t count = 0;
	DIR *tasks = opendir("/proc/self/task");
	for (const struct dirent *entry; tasks && (entry = readdir(tasks));) {
		if (entry->d_name[0] == '.')
			continue;
		watched = mp_reallocate(watched, count + 1, sizeof *watched);
		watched[count++] = (struct mp_watched_thread){.id = (pid_t)strtol(entry->d_name, NULL, 10)};
	}
	if (tasks)
		closedir(tasks);
	if (count)
		qsort(watched, count, sizeof *watched, compare_ids);
	set_watched_threads(watched, count);
}

// Whether the thread level forbids calls by the threads that are outside the library.
static bool are_others_forbidden(const bool found[THREAD_STATES])
{
	// Any thread may call libfabric.
	const struct mp_runtime *mpi = mp_process.apis[MP_API_FABRIC] ? NULL : mp_process.apis[MP_API_MPI];
	const struct mp_runtime_private *internal = mpi ? mpi->internal : NULL;
	if (!internal || internal->setup.threading == MP_THREAD_MULTIPLE || internal->exceeds_thread_level)
		return false;
	// Under `serialized`, another thread may call between two polls.
	return found[THREAD_BLOCKED] || found[THREAD_IN_HOST] ||
	       (found[THREAD_POLLING] && internal->setup.threading == MP_THREAD_SINGLE);
}

// A thread that computes counts as work whatever the thread level, since many programs exceed theirs.
static enum mp_activity activity_of(const bool found[THREAD_STATES])
{
	bool others_may_call = !are_others_forbidden(found);
	if (found[THREAD_WORKING])
		return MP_ACTIVITY_WORKING;
	if (found[THREAD_ASLEEP] && others_may_call)
		return MP_ACTIVITY_ASLEEP;
	if (found[THREAD_POLLING])
		return MP_ACTIVITY_POLLING;
	if (found[THREAD_IN_HOST])
		return MP_ACTIVITY_IN_HOST;
	if (found[THREAD_BLOCKED])
		return found[THREAD_WAITING] && others_may_call ? MP_ACTIVITY_PARTLY_BLOCKED : MP_ACTIVITY_BLOCKED;
	return MP_ACTIVITY_ASLEEP;
}

// Also notes a thread level that is exceeded.
static bool has_waiting_thread(struct mp_runtime *runtime)
{
	unsigned inside = 0, polling = 0;
	for (const struct mp_thread *thread = runtime->internal->threads; thread; thread = thread->next) {
		inside += is_inside(thread);
		polling += thread->is_polling;
	}
	if (inside > 1 && runtime->internal->setup.threading != MP_THREAD_MULTIPLE)
		mp_note_thread_level_exceeded(runtime);
	return inside || polling;
}

enum mp_activity mp_judge_activity(uint64_t now)
{
	MP_ASSERT(mp_lock_is_held(&mp_process.lock));
	bool is_waiting = false, found[THREAD_STATES] = {false};
	MP_EACH_API (runtime)
		is_waiting |= has_waiting_thread(runtime);

	update_watched_threads();
	for (size_t i = 0; i < mp_process.watched_count; i++) {
		struct mp_watched_thread *seen = &mp_process.watched[i];
		struct mp_thread sum;
		enum thread_state state = judge_thread(sum_calls(seen->id, &sum), seen, now, is_waiting);
		found[state] = true;
		if (state > THREAD_ASLEEP && mp_process.busy_thread == seen->id)
			mp_process.busy_thread = 0;
		MP_EACH_API (runtime) {
			struct mp_thread *caller = find_caller(runtime->internal, seen->id);
			if (caller && state == THREAD_POLLING)
				caller->is_polling = true;
			else if (caller && !is_inside(caller))
				mp_thread_resume(runtime, caller);
		}
	}
	return activity_of(found);
}

enum mp_activity mp_activity_in(const struct mp_runtime *runtime)
{
	bool has_both = mp_process.apis[MP_API_MPI] && mp_process.apis[MP_API_FABRIC];
	if (!has_both || mp_process.activity == MP_ACTIVITY_WORKING)
		return mp_process.activity;
	for (const struct mp_thread *thread = runtime->internal->threads; thread; thread = thread->next)
		if (thread->waits || is_inside(thread))
			return mp_process.activity;
	return MP_ACTIVITY_ASLEEP;
}

void mp_forget_activity(void)
{
	set_watched_threads(NULL, 0);
	MP_EACH_API (runtime)
		for (struct mp_thread *thread = runtime->internal->threads; thread; thread = thread->next)
			if (!is_inside(thread))
				mp_thread_resume(runtime, thread);
}
