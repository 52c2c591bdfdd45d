// Operations on a member's part of a window. Each takes the first route that is open: loads and stores where the
// part is mapped here, the kernel's copy or the member's desk on one node, or messages that the member's engine serves.
#pragma once

#include "engine/layout/layout.h"
#include "engine/window/window.h"

struct mp_window_access {
	enum mp_window_action action;
	struct mp_atomic atomic; // for the atomic actions
	uint32_t rank, site;
	// The target's base is its offset in the member's part. All that the action uses have one size, which is not 0.
	struct mp_buffer target, source, result;
	const void *compare;                            // contiguous
	uint32_t target_type, source_type, result_type; // only passed on to the trace
	// May be null. Called from progress if the operation had to travel.
	void (*on_over)(void *owner, enum mp_outcome outcome);
	void *owner;
};

// Returns whether the operation is over. Either way, `id` is set to the number by which waits list it.
// The caller has checked the range, unless the window is dynamic.
bool mp_window_perform(struct mp_window *window, const struct mp_window_access *access, uint64_t *id);

// The same for contiguous bytes, when nothing is recorded and the part is mapped here. Otherwise returns false.
static inline __attribute__((always_inline)) bool mp_window_perform_quickly(struct mp_window *window,
                                                                            const struct mp_window_access *access)
{
	const struct mp_window_member *member = &window->members[access->rank];
	if (window->sink || !member->memory || access->target.layout || access->source.layout || access->result.layout)
		return false;
	char *target = member->memory + (uintptr_t)access->target.base;
	size_t size = access->target.size;
	window->counters->ops++;
	if (access->action == MP_WINDOW_PUT)
		mp_copy_short(target, access->source.base, size);
	else if (access->action == MP_WINDOW_GET)
		mp_copy_short(access->result.base, target, size);
	else
		mp_atomic_perform(access->atomic, &member->control->guard, &(struct mp_buffer){target, NULL, size},
		                  access->source.base, access->compare, access->result.base);
	return true;
}

// Passes `add` the id of each operation that is travelling to the rank, which may be MP_ANY.
void mp_window_list_travelling(const struct mp_window *window, uint32_t rank, void (*add)(void *owner, uint64_t id),
                               void *owner);

// These two only record what the program has been promised.
void mp_window_trace_flush(struct mp_window *window, uint32_t rank, bool is_local, uint32_t site);
void mp_window_trace_sync(struct mp_window *window, uint32_t site);
