#include "analyze/base/ranks.h"

#include <inttypes.h>

#include "analyze/base/text.h"

enum { RANGES_SHOWN = 6 };

// The first range that ends at or after `rank`.
static size_t place_of(const struct mp_ranks *ranks, uint32_t rank)
{
	size_t low = 0, high = ranks->ranges.count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (ranks->ranges.items[middle].last < rank)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool mp_ranks_has(const struct mp_ranks *ranks, uint32_t rank)
{
	size_t place = place_of(ranks, rank);
	return place < ranks->ranges.count && ranks->ranges.items[place].first <= rank;
}

void mp_ranks_add(struct mp_ranks *ranks, uint32_t rank)
{
	size_t place = place_of(ranks, rank), after = ranks->ranges.count - place;
	if (after && ranks->ranges.items[place].first <= rank)
		return;
	ranks->count++;
	MP_RESERVE(ranks->ranges, ranks->ranges.count + 1);
	struct mp_range *next = &ranks->ranges.items[place];
	bool joins_previous = place && next[-1].last + 1 == rank, joins_next = after && next->first - 1 == rank;
	if (joins_previous && joins_next) {
		next[-1].last = next->last;
		memmove(next, next + 1, (after - 1) * sizeof *next);
		ranks->ranges.count--;
	} else if (joins_previous) {
		next[-1].last = rank;
	} else if (joins_next) {
		next->first = rank;
	} else {
		memmove(next + 1, next, after * sizeof *next);
		*next = (struct mp_range){rank, rank};
		ranks->ranges.count++;
	}
}

void mp_ranks_add_all(struct mp_ranks *ranks, const struct mp_ranks *others)
{
	MP_RANKS_EACH (rank, others)
		mp_ranks_add(ranks, rank);
}

uint32_t mp_ranks_first(const struct mp_ranks *ranks)
{
	return ranks->ranges.items[0].first;
}

static bool is_evenly_spaced(const struct mp_ranks *ranks)
{
	const struct mp_range *ranges = ranks->ranges.items;
	for (size_t i = 2; i < ranks->ranges.count; i++)
		if (ranges[i].first - ranges[i - 1].first != ranges[1].first - ranges[0].first)
			return false;
	return ranks->count == ranks->ranges.count;
}

char *mp_ranks_text(const struct mp_ranks *ranks)
{
	const struct mp_range *ranges = ranks->ranges.items;
	size_t count = ranks->ranges.count;
	if (!count)
		return mp_copy_text("no rank");
	if (ranks->count == 1)
		return mp_format("rank %u", ranges[0].first);
	if (ranks->count == 2)
		return mp_format("ranks %u and %u", ranges[0].first, ranges[count - 1].last);
	if (count > RANGES_SHOWN && is_evenly_spaced(ranks))
		return mp_format("ranks %u, %u, ... %u", ranges[0].first, ranges[1].first, ranges[count - 1].first);

	char *text = mp_copy_text("ranks");
	uint64_t left = ranks->count;
	for (size_t i = 0; i < count && i < RANGES_SHOWN; i++) {
		mp_append(&text, "%s %u", i ? "," : "", ranges[i].first);
		if (ranges[i].last != ranges[i].first)
			mp_append(&text, ranges[i].last == ranges[i].first + 1 ? ", %u" : "-%u", ranges[i].last);
		left -= ranges[i].last - ranges[i].first + 1;
	}
	if (left)
		mp_append(&text, " and %" PRIu64 " more", left);
	return text;
}
