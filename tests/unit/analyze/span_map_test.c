// Assigns random spans, and compares every answer with an array that holds each byte's value.
#include "analyze/passes/bytes/span_map.h"
#include "tests/support/check.h"
#include "trace/base/random.h"

enum { BYTES = 3000, WORD = 8, ASSIGNMENTS = 400, SEEDS = 50 };

static unsigned live;

static void release(struct mp_span_value *value)
{
	live--;
	free(value);
}

static struct mp_span random_span(uint64_t *random)
{
	int64_t low = (int64_t)mp_random_below(random, BYTES), room = BYTES - low;
	int64_t most = mp_random_below(random, 8) && room > 40 ? 40 : room;
	int64_t high = low + 1 + (int64_t)mp_random_below(random, most), unit = mp_random_below(random, 4) ? WORD : 1;
	return (struct mp_span){low / unit * unit, (high + unit - 1) / unit * unit};
}

static void compare(struct mp_span_map *map, const uint64_t *numbers, struct mp_span span)
{
	uint64_t newest = 0, count = 0;
	struct mp_span hull = {INT64_MAX, INT64_MIN}, found = hull;
	for (int64_t at = span.low; at < span.high; at++)
		newest = numbers[at] > newest ? numbers[at] : newest;
	for (int64_t at = span.low; at < span.high; at++)
		if (numbers[at] == newest)
			hull = (struct mp_span){count++ ? hull.low : at, at + 1};
	const struct mp_span_value *value = mp_span_map_newest(map, span);
	CHECK((value ? value->number : 0) == newest);
	if (value)
		CHECK(mp_span_map_count(map, span, value, &found) == count && found.low == hull.low &&
		      found.high == hull.high);
}

static void agree_with_an_array(void)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		uint64_t random = seed, numbers[BYTES] = {0};
		struct mp_span_map map = {0};
		for (uint64_t number = 1; number <= ASSIGNMENTS; number++) {
			struct mp_span_value *value = mp_allocate(sizeof *value);
			*value = (struct mp_span_value){number, 1, release};
			live++;
			struct mp_span spans[] = {random_span(&random), random_span(&random)};
			size_t count = 1 + !mp_random_below(&random, 4);
			mp_span_map_assign(&map, spans, count, value);
			for (size_t i = 0; i < count; i++)
				for (int64_t at = spans[i].low; at < spans[i].high; at++)
					numbers[at] = number;
			mp_span_value_drop(value);
			CHECK(map.newest->number == number);
			compare(&map, numbers, random_span(&random));
		}
		mp_span_map_clear(&map);
		CHECK(!live);
	}
}

int main(void)
{
	RUN(agree_with_an_array);
	return 0;
}
