// A libfabric program does not say whether it has threads. Its first has the lock as cheaply as a lone thread would,
// until a second comes.
#pragma once

#include "interpose/runtime/runtime.h"

// Call once the runtime is open, and before another of the program's threads can enter. Returns the thread's name.
void *mp_lock_favour_this_thread(struct mp_lock *lock);
// Ends that for good. Call without the lock.
void mp_lock_share(struct mp_lock *lock);

static inline void mp_enter_from_any_thread(struct mp_runtime *runtime, const void *first_thread)
{
	if (__builtin_thread_pointer() != first_thread)
		mp_lock_share(&runtime->lock);
	mp_enter(runtime);
}
