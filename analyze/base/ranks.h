// A set of ranks, as sorted ranges. It starts zeroed, and `ranges.items` is freed with free().
#pragma once

#include <stdint.h>

#include "analyze/base/array.h"

struct mp_range {
	uint32_t first, last;
};

struct mp_ranks {
	MP_ARRAY(struct mp_range) ranges;
	uint64_t count;
};

void mp_ranks_add(struct mp_ranks *ranks, uint32_t rank);
void mp_ranks_add_all(struct mp_ranks *ranks, const struct mp_ranks *others);
bool mp_ranks_has(const struct mp_ranks *ranks, uint32_t rank);
// The set must not be empty.
uint32_t mp_ranks_first(const struct mp_ranks *ranks);
// "rank 3", "ranks 0 and 2", "ranks 0, 3-511", "ranks 0, 2, ... 510", cut short when long. The caller frees it.
char *mp_ranks_text(const struct mp_ranks *ranks);

#define MP_RANKS_EACH(rank, set)                                                                                       \
	MP_EACH (rank##_range, (set)->ranges)                                                                          \
		for (uint64_t rank = rank##_range->first; rank <= rank##_range->last; rank++)
