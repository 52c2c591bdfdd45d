#include "trace/writer/staging.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "trace/base/clock.h"
#include "trace/base/system.h"
#include "trace/schema/fields.h"

enum {
	ROOM_WAIT_MS = 1000,
	ROOM_POLL_US = 100,
	// After waiting in vain for the recorder, a process overwrites its oldest events for this long.
	IMPATIENCE_MS = 30000,
	TOUCH_GROWTH = 4,
};

static void begin_block(struct mp_staging *staging, struct mp_sink *sink, uint64_t position)
{
	sink->next = staging->ring->blocks + (position & (staging->size - 1));
	sink->origin = (uintptr_t)sink->next - position;
	// The mark that ends a block always fits.
	staging->block_end = sink->next + MP_RING_BLOCK - sizeof(struct mp_staged_header);
}

bool mp_staging_open(struct mp_staging *staging, struct mp_sink *sink, int ring_file)
{
	uint64_t size = staging->size;
	struct mp_event_ring *ring = mmap(NULL, sizeof *ring + size, PROT_READ | PROT_WRITE, MAP_SHARED, ring_file, 0);
	if (ring == MAP_FAILED)
		return false;
	madvise(ring, sizeof *ring + size, MADV_DONTDUMP);
	staging->ring = ring;
	staging->state_start = UINT64_MAX;
	staging->untouched = MP_SMALLEST_RING;
	sink->head = &ring->head;
	begin_block(staging, sink, 0);
	return true;
}

static size_t staged_size(enum mp_event_kind kind, const void *payload)
{
	const struct mp_schema *schema = mp_schema_of(kind);
	size_t size = sizeof(struct mp_staged_header) + MP_PADDED(schema->size);
	for (const struct mp_field *field = schema->fields; !schema->is_flat && field->name; field++)
		if (field->type == MP_FIELD_SEQUENCE)
			size += mp_field_in(field, payload)->sequence.count * sizeof(uint64_t);
		else if (field->type == MP_FIELD_TEXT)
			size += strlen(mp_field_text(field, payload)) + 1;
	return MP_PADDED(size);
}

static bool must_wait(const struct mp_staging *staging, uint64_t oldest)
{
	return staging->ring->tail < oldest && (!staging->ring->may_overwrite || oldest > staging->state_start);
}

static void await_room(struct mp_staging *staging, struct mp_sink *sink, uint64_t oldest)
{
	int64_t start_ms = mp_now_ms();
	if (start_ms < staging->patience_returns_ms ||
	    !staging->ask(sink, staging->ring->may_overwrite ? MP_CONTROL_FLUSH : MP_CONTROL_FILLING))
		return;
	while (must_wait(staging, oldest)) {
		if (mp_now_ms() - start_ms >= ROOM_WAIT_MS) {
			staging->patience_returns_ms = mp_now_ms() + IMPATIENCE_MS;
			staging->ask(sink, MP_CONTROL_OVERRUN);
			return;
		}
		usleep(ROOM_POLL_US);
	}
}

// A page fault costs more than all the events on its page. A busy process takes them in a few batches, and a quiet one
// never.
static void touch_ahead(struct mp_staging *staging, uint64_t position)
{
	staging->untouched = MIN(TOUCH_GROWTH * position, staging->size);
	for (long page = sysconf(_SC_PAGESIZE); position < staging->untouched; position += page)
		((volatile char *)staging->ring->blocks)[position] = 0;
}

__attribute__((noinline)) static void next_block(struct mp_staging *staging, struct mp_sink *sink)
{
	int saved_errno = errno;
	struct mp_event_ring *ring = staging->ring;
	uint64_t position = (ring->head | (MP_RING_BLOCK - 1)) + 1,
	         oldest = mp_event_ring_oldest(position, staging->size);
	if (must_wait(staging, oldest))
		await_room(staging, sink, oldest);
	else if (!ring->may_overwrite && (position - ring->tail) / MP_RING_BLOCK == staging->size / 2 / MP_RING_BLOCK)
		staging->ask(sink, MP_CONTROL_FILLING);
	staging->has_overwritten |= ring->tail < oldest;
	if (position == staging->untouched)
		touch_ahead(staging, position);

	// A signal handler's events must not be written in place meanwhile.
	bool was_in_place = sink->end;
	sink->end = NULL;
	atomic_signal_fence(memory_order_seq_cst);
	((struct mp_staged_header *)sink->next)->seq_and_kind = MP_KIND_END_OF_BLOCK;
	begin_block(staging, sink, position);
	// A reader that sees any of the new block's bytes must see this head too.
	ring->head = position;
	sink->end = was_in_place ? staging->block_end : NULL;
	errno = saved_errno;
}

static void write_event(const struct mp_staging *staging, struct mp_sink *sink, enum mp_event_kind kind,
                        const void *payload)
{
	const struct mp_schema *schema = mp_schema_of(kind);
	char *start = sink->next, *end = start + sizeof(struct mp_staged_header);
	memcpy(end, payload, schema->size);
	end += MP_PADDED(schema->size);
	for (const struct mp_field *field = schema->fields; !schema->is_flat && field->name; field++)
		if (field->type == MP_FIELD_SEQUENCE && mp_field_in(field, payload)->sequence.count) {
			struct mp_sequence list = mp_field_in(field, payload)->sequence;
			end = mempcpy(end, list.items, list.count * sizeof *list.items);
		}
	for (const struct mp_field *field = schema->fields; !schema->is_flat && field->name; field++)
		if (field->type == MP_FIELD_TEXT)
			end = stpcpy(end, mp_field_text(field, payload)) + 1;
	mp_sink_publish(sink, start, kind, MP_PADDED((size_t)(end - start)),
	                staging->ring->ticks_are_cycles ? mp_sink_stamp(sink) : mp_now());
}

bool mp_stage(struct mp_staging *staging, struct mp_sink *sink, enum mp_event_kind kind, const void *payload,
              size_t most)
{
	size_t size = staged_size(kind, payload);
	if (size > most)
		return false;
	if (sink->next + size > staging->block_end)
		next_block(staging, sink);
	if (kind == MP_EVENT_state_begun) {
		staging->state_start = staging->ring->head;
		staging->is_state_urgent = ((const struct mp_state_begun_event *)payload)->reason == MP_STATE_STALLED;
	}
	write_event(staging, sink, kind, payload);
	if (kind == MP_EVENT_state_ended) {
		staging->state_start = UINT64_MAX;
		if (staging->is_state_urgent)
			staging->ask(sink, MP_CONTROL_FLUSH);
	}
	return true;
}

bool mp_staging_needs_state(struct mp_staging *staging)
{
	if (!staging->has_overwritten || staging->ring->may_overwrite || mp_now_ms() < staging->patience_returns_ms)
		return false;
	staging->has_overwritten = false;
	return true;
}
