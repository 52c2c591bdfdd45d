#include "interpose/runtime/lock.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "engine/clock.h"

// Longer than a busy machine keeps the holder off its processor.
#define BORROW_PATIENCE (50 * MP_MILLISECOND)

void mp_lock_init(struct mp_lock *lock, bool is_single_threaded)
{
	*lock = (struct mp_lock){.mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};
	lock->is_biased =
	        is_single_threaded && syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
}

void mp_lock_acquire_slowly(struct mp_lock *lock)
{
	if (lock->is_biased) {
		// Held already: the monitor is waiting for us.
		if (lock->depth > 1)
			return;
		lock->depth = 0;
	}
	pthread_mutex_lock(&lock->mutex);
	atomic_store_explicit(&lock->depth, atomic_load_explicit(&lock->depth, memory_order_relaxed) + 1,
	                      memory_order_relaxed);
	if (lock->is_biased)
		pthread_mutex_unlock(&lock->mutex);
}

bool mp_lock_borrow(struct mp_lock *lock)
{
	struct timespec deadline = mp_timespec(mp_read_clock(CLOCK_REALTIME) + BORROW_PATIENCE);
	if (pthread_mutex_timedlock(&lock->mutex, &deadline) != 0)
		return false;
	if (!lock->is_biased)
		return true;
	lock->monitor_wants = true;
	syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
	for (uint64_t start = mp_now(); lock->depth;) {
		if (mp_now() - start > BORROW_PATIENCE) {
			mp_lock_give_back(lock);
			return false;
		}
		usleep(1);
	}
	return true;
}

void mp_lock_give_back(struct mp_lock *lock)
{
	lock->monitor_wants = false;
	pthread_mutex_unlock(&lock->mutex);
}
