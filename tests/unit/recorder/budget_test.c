#include <stdbool.h>

#include "tests/support/check.h"
#include "trace/recorder/budget.h"

static const struct mp_trace_size large = {.bytes = 1 << 30};

static uint64_t memory_of(const struct mp_budget *budget)
{
	return budget->streams * (budget->packets + 1) * budget->packet_size;
}

static bool is_power_of_two(uint64_t number)
{
	return __builtin_popcountll(number) == 1;
}

static void memory_holds_for_any_number_of_processors(void)
{
	for (uint32_t streams = 1; streams <= 4096; streams++) {
		struct mp_budget budget;
		CHECK(!mp_plan_budget(&budget, streams, UINT64_MAX, large));
		CHECK(memory_of(&budget) <= MP_NODE_BUFFER_MEMORY);
		CHECK(budget.packets >= 4 && is_power_of_two(budget.packets) && is_power_of_two(budget.packet_size));
	}
}

static void little_memory_is_kept_to_or_refused(void)
{
	for (uint64_t memory = 0; memory < 1 << 30; memory += memory / 3 + 1) {
		struct mp_budget budget;
		if (mp_plan_budget(&budget, 8, memory, large))
			CHECK(memory < 4 << 20);
		else
			CHECK(memory_of(&budget) <= memory);
	}
}

static void history_is_kept_to_or_refused(void)
{
	for (uint32_t streams = 1; streams <= 256; streams *= 2)
		for (uint64_t history = 1; history < 1ULL << 44; history += history / 3 + 1) {
			struct mp_budget budget;
			if (mp_plan_budget(&budget, streams, UINT64_MAX, (struct mp_trace_size){history, true})) {
				CHECK(history < (streams + 1) << 19);
				continue;
			}
			CHECK(streams * budget.files * budget.file_size < history);
			CHECK(budget.files > 1 && budget.packet_size <= budget.file_size);
			CHECK(history < streams * (1ULL << 20) || budget.history * streams > history / 2);
		}
}

static void the_default_limit_is_the_least_of_three(void)
{
	const uint64_t gib = 1 << 30;
	CHECK(mp_default_trace_limit(UINT64_MAX, 1) == gib);
	CHECK(mp_default_trace_limit(UINT64_MAX, 1.0 / 128) == 32 * gib / 128);
	CHECK(mp_default_trace_limit(5 * gib, 1) == gib / 2);
	CHECK(mp_default_trace_limit(5 * gib, 0.25) == gib / 8);
}

int main(void)
{
	RUN(memory_holds_for_any_number_of_processors);
	RUN(the_default_limit_is_the_least_of_three);
	RUN(little_memory_is_kept_to_or_refused);
	RUN(history_is_kept_to_or_refused);
}
