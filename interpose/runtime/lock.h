// Guards the engine and the tracer. It is recursive.
//
// While only one of the program's threads can call the library, that thread takes the lock with a plain store and
// load. The monitor thread pays for both, with a membarrier.
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

struct mp_lock {
	bool is_biased;
	atomic_uint depth;
	atomic_bool monitor_wants;
	pthread_mutex_t mutex;
};

void mp_lock_init(struct mp_lock *lock, bool is_single_threaded);
void mp_lock_acquire_slowly(struct mp_lock *lock);
// For the monitor thread. Fails rather than wait for a thread that is busy inside.
bool mp_lock_borrow(struct mp_lock *lock);
void mp_lock_give_back(struct mp_lock *lock);

// Returns false if mp_lock_acquire_slowly has to follow.
static inline bool mp_lock_acquire_quickly(struct mp_lock *lock)
{
	if (!lock->is_biased)
		return false;
	atomic_store_explicit(&lock->depth, atomic_load_explicit(&lock->depth, memory_order_relaxed) + 1,
	                      memory_order_relaxed);
	// The membarrier in mp_lock_borrow makes this a full fence when it matters.
	atomic_signal_fence(memory_order_seq_cst);
	return !atomic_load_explicit(&lock->monitor_wants, memory_order_acquire);
}

static inline void mp_lock_release(struct mp_lock *lock)
{
	atomic_store_explicit(&lock->depth, atomic_load_explicit(&lock->depth, memory_order_relaxed) - 1,
	                      memory_order_release);
	if (!lock->is_biased)
		pthread_mutex_unlock(&lock->mutex);
}
