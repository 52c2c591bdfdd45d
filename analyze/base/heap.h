// A priority queue of turns, which are embedded in their owners. It starts zeroed, and `turns.items` is freed with
// free().
#pragma once

#include <stdint.h>

#include "analyze/base/array.h"

struct mp_turn {
	uint64_t time, tiebreak;
	size_t place; // one more than its index, or 0 outside a heap
};

struct mp_heap {
	MP_ARRAY(struct mp_turn *) turns;
};

// Adds the turn, or moves it after its time has changed.
void mp_heap_set(struct mp_heap *heap, struct mp_turn *turn);
void mp_heap_remove(struct mp_heap *heap, struct mp_turn *turn);

// The earliest, or null.
static inline struct mp_turn *mp_heap_first(const struct mp_heap *heap)
{
	return heap->turns.count ? heap->turns.items[0] : NULL;
}
