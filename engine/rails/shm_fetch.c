#include "engine/rails/shm_fetch.h"

#include <sched.h>
#include <sys/uio.h>
#include <unistd.h>

enum { TRIAL_PERIOD = 64, SPINS_PER_YIELD = 1 << 13, PAGE = 4096 };

// Each class spans a factor of four.
static unsigned class_of(size_t size)
{
	unsigned class = 0;
	while (class < MP_FETCH_CLASSES - 1 && size >= (size_t)MP_FETCH_LEAST << 2 * (class + 1))
		class ++;
	return class;
}

bool mp_fetch_is_advised(const struct mp_fetch_advice *advice, struct mp_fetch_turns *turns, size_t size)
{
	if (size < MP_FETCH_LEAST || atomic_load_explicit(&advice->is_forbidden, memory_order_relaxed))
		return false;
	unsigned class = class_of(size), turn = ++turns->count[class];
	bool prefers_ring = atomic_load_explicit(&advice->prefers_ring, memory_order_relaxed) >> class & 1;
	bool is_trial = turn == 2 || turn == 8 || turn % TRIAL_PERIOD == 0;
	return prefers_ring == is_trial;
}

static void advise(const struct mp_fetch_costs *costs, struct mp_fetch_advice *advice)
{
	uint8_t prefers_ring = 0;
	for (unsigned class = 0; class < MP_FETCH_CLASSES; class ++)
		prefers_ring |= (costs->ring && costs->ring < costs->fetch[class]) << class;
	// An idle store would take the line from the sender.
	if (atomic_load_explicit(&advice->prefers_ring, memory_order_relaxed) != prefers_ring)
		atomic_store_explicit(&advice->prefers_ring, prefers_ring, memory_order_relaxed);
}

// A page fault or a preemption can make one sample any amount too high, but nothing makes it too low.
static void learn(uint64_t *cost, size_t size, uint64_t ns)
{
	uint64_t sample = 1000 * ns / size + 1;
	if (!*cost || sample < *cost / 2)
		*cost = sample;
	else
		*cost = (3 * *cost + (sample < 2 * *cost ? sample : 2 * *cost) + 3) / 4;
}

void mp_fetch_note_ring(struct mp_fetch_costs *costs, struct mp_fetch_advice *advice, size_t size, uint64_t ns)
{
	learn(&costs->ring, size, ns);
	advise(costs, advice);
}

void mp_fetch_note_fetch(struct mp_fetch_costs *costs, struct mp_fetch_advice *advice, size_t size, uint64_t ns)
{
	learn(&costs->fetch[class_of(size)], size, ns);
	advise(costs, advice);
}

static bool copy_across(typeof(process_vm_readv) *call, pid_t pid, uint64_t local, uint64_t remote, size_t size)
{
	// The kernel stops at 2 GiB.
	for (size_t done = 0; done < size;) {
		ssize_t moved = call(pid, &(struct iovec){(void *)(local + done), size - done}, 1,
		                     &(struct iovec){(void *)(remote + done), size - done}, 1, 0);
		if (moved <= 0)
			return false;
		done += (size_t)moved;
	}
	return true;
}

static bool pass(struct mp_fetch_share *share, unsigned from, unsigned to)
{
	typeof(+share->stage) expected = from;
	return atomic_compare_exchange_strong(&share->stage, &expected, to);
}

void mp_fetch_help(struct mp_fetch_share *share)
{
	if (pass(share, MP_SHARE_OFFERED, MP_SHARE_TAKEN))
		share->stage = copy_across(process_vm_writev, share->pid, share->from, share->to, share->size)
		                       ? MP_SHARE_DONE
		                       : MP_SHARE_HELD;
}

// Withdraws the request, or waits for the sender if it has begun. Returns whether it did its half.
static bool collect(const struct mp_shm_file *sender, struct mp_fetch_share *share)
{
	pass(share, MP_SHARE_OFFERED, MP_SHARE_HELD);
	for (unsigned spins = 1; share->stage == MP_SHARE_TAKEN; spins++) {
		if (spins % SPINS_PER_YIELD)
			continue;
		if (!mp_shm_file_exists(sender))
			return false;
		sched_yield();
	}
	return atomic_exchange(&share->stage, MP_SHARE_FREE) == MP_SHARE_DONE;
}

bool mp_fetch(const struct mp_shm_file *sender, struct mp_fetch_share *share, void *to, uint64_t from, size_t size)
{
	uint64_t place = (uintptr_t)to;
	if (!pass(share, MP_SHARE_FREE, MP_SHARE_HELD))
		return copy_across(process_vm_readv, sender->pid, place, from, size);
	size_t own = (place + size / 2) / PAGE * PAGE - place;
	share->pid = getpid();
	share->from = from + own;
	share->to = place + own;
	share->size = size - own;
	share->stage = MP_SHARE_OFFERED;
	bool has_own = copy_across(process_vm_readv, sender->pid, place, from, own);
	bool has_rest = collect(sender, share);
	return has_own && (has_rest || copy_across(process_vm_readv, sender->pid, place + own, from + own, size - own));
}
