#include "trace/recorder/merge.h"

#include <sys/param.h>

#include "trace/base/alloc.h"
#include "trace/base/clock.h"
#include "trace/base/system.h"
#include "trace/schema/fields.h"

enum { CLOCK_READINGS = 3 };

// A stamp this far in the future is damage, and would otherwise hold up its ring for ever.
#define IMPLAUSIBLE_TICKS (UINT64_C(1) << 32)

// The kernel chooses the counter only if it runs at one rate, and agrees between processors.
static bool kernel_counts_cycles(void)
{
	char source[32] = "";
	mp_read_file(source, sizeof source, "/sys/devices/system/clocksource/clocksource0/current_clocksource");
	return !strcmp(source, "tsc\n") || !strcmp(source, "arch_sys_counter\n");
}

static uint64_t read_ticks(const struct mp_ring_merge *merge)
{
	return merge->ticks_are_cycles ? mp_read_cycles_in_order() : mp_now();
}

// Takes the best of a few, since one may be interrupted.
static struct mp_clock_reading read_clocks(const struct mp_ring_merge *merge)
{
	struct mp_clock_reading best = {0};
	uint64_t narrowest = UINT64_MAX;
	for (int i = 0; i < CLOCK_READINGS; i++) {
		uint64_t before = read_ticks(merge), ns = mp_now();
		uint64_t after = read_ticks(merge);
		if (after - before <= narrowest) {
			narrowest = after - before;
			best = (struct mp_clock_reading){before + narrowest / 2, ns};
		}
	}
	return best;
}

void mp_ring_merge_open(struct mp_ring_merge *merge, const struct mp_provider *provider, _Atomic uint64_t *clock)
{
	*merge = (struct mp_ring_merge){
	        .provider = provider, .clock = clock, .ticks_are_cycles = kernel_counts_cycles()};
	merge->last = read_clocks(merge);
	*clock = merge->last.ns;
}

void mp_ring_merge_add(struct mp_ring_merge *merge, struct mp_ring_reader *reader)
{
	merge->readers = mp_reallocate(merge->readers, merge->count + 1, sizeof *merge->readers);
	merge->readers[merge->count++] = reader;
}

void mp_ring_merge_remove(struct mp_ring_merge *merge, const struct mp_ring_reader *reader)
{
	for (uint32_t i = 0; i < merge->count; i++)
		if (merge->readers[i] == reader)
			merge->readers[i] = merge->readers[--merge->count];
}

static bool has_event_by(const struct mp_ring_merge *merge, struct mp_ring_reader *reader, uint64_t ticks)
{
	while (mp_event_ring_peek(reader)) {
		if (reader->ticks <= ticks)
			return true;
		if (reader->ticks < read_ticks(merge) + IMPLAUSIBLE_TICKS)
			return false;
		reader->record = NULL;
	}
	return false;
}

static void swap(struct mp_ring_reader **readers, uint32_t one, uint32_t other)
{
	struct mp_ring_reader *kept = readers[one];
	readers[one] = readers[other];
	readers[other] = kept;
}

static void sift_down(struct mp_ring_reader **heap, uint32_t count, uint32_t parent)
{
	for (uint32_t child; (child = 2 * parent + 1) < count; parent = child) {
		child += child + 1 < count && heap[child + 1]->ticks < heap[child]->ticks;
		if (heap[parent]->ticks <= heap[child]->ticks)
			return;
		swap(heap, parent, child);
	}
}

bool mp_ring_merge_pass(struct mp_ring_merge *merge, uint64_t *bytes)
{
	struct mp_clock_reading last = merge->last, now = read_clocks(merge);
	double ns_per_tick = now.ticks > last.ticks ? (double)(now.ns - last.ns) / (double)(now.ticks - last.ticks) : 0;
	struct mp_ring_reader **heap = merge->readers;
	uint32_t count = 0;
	for (uint32_t i = 0; i < merge->count; i++)
		if (has_event_by(merge, heap[i], now.ticks))
			swap(heap, i, count++);
	for (uint32_t i = count / 2; i--;)
		sift_down(heap, count, i);

	for (uint64_t time = *merge->clock; count; sift_down(heap, count, 0)) {
		struct mp_ring_reader *reader = *heap;
		// An event is older than the clock only if its process was still writing it during the previous pass.
		if (reader->ticks > last.ticks)
			time = MAX(time, last.ns + (uint64_t)((double)(reader->ticks - last.ticks) * ns_per_tick));
		atomic_store_explicit(merge->clock, time, memory_order_release);
		merge->provider->bind_to_stream(reader->stream);
		if (merge->provider->write(reader->kind, reader->record) == MP_WRITE_OVERRUN)
			return false;
		*bytes += reader->next - (char *)reader->record;
		reader->record = NULL;
		if (!has_event_by(merge, reader, now.ticks))
			swap(heap, 0, --count);
	}
	*merge->clock = MAX(*merge->clock, now.ns);
	merge->last = now;
	return true;
}
