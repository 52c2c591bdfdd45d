// Events as C values: what the engine and the back ends emit, and what the analyzer reads back.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "trace/schema/events/values.h"
#include "trace/schema/ring.h"

enum { MP_TRACE_FORMAT = 2 };

// Recorders emit their events as this job.
enum { MP_RECORDER_JOB = 0 };

// Names a process. `job` is random.
struct mp_identity {
	uint32_t job, rank;
};

struct mp_sequence {
	const uint64_t *items;
	uint32_t count;
};

#define MP_LIST_IN_PARTS 0xfffffffffffffff0U

enum mp_event_kind {
#define MP_EVENT(name, fields) MP_EVENT_##name,
#include "trace/schema/events/all.def"
#undef MP_EVENT
	MP_EVENT_KINDS
};

#define MP_U8(name) uint8_t name;
#define MP_U16(name) uint16_t name;
#define MP_U32(name) uint32_t name;
#define MP_U64(name) uint64_t name;
#define MP_I32(name) int32_t name;
#define MP_I64(name) int64_t name;
#define MP_HEX(name) uint64_t name;
#define MP_ENUM(enumeration, name) uint8_t name;
#define MP_TEXT(name) const char *name;
#define MP_SEQUENCE(name) struct mp_sequence name;
// Packed, so that a payload of numbers is laid out as it is in the trace.
#define MP_EVENT(name, fields)                                                                                         \
	struct __attribute__((packed)) mp_##name##_event {                                                             \
		fields                                                                                                 \
	};
#include "trace/schema/events/all.def"
#undef MP_EVENT
#undef MP_U8
#undef MP_U16
#undef MP_U32
#undef MP_U64
#undef MP_I32
#undef MP_I64
#undef MP_HEX
#undef MP_ENUM
#undef MP_TEXT
#undef MP_SEQUENCE

// MP_IS_FLAT_name: the event has only numbers.
#define MP_U8(name)
#define MP_U16(name)
#define MP_U32(name)
#define MP_U64(name)
#define MP_I32(name)
#define MP_I64(name)
#define MP_HEX(name)
#define MP_ENUM(enumeration, name)
#define MP_TEXT(name) false &&
#define MP_SEQUENCE(name) false &&
#define MP_EVENT(name, fields) MP_IS_FLAT_##name = fields true,
enum {
#include "trace/schema/events/all.def"
};
#undef MP_EVENT
#undef MP_U8
#undef MP_U16
#undef MP_U32
#undef MP_U64
#undef MP_I32
#undef MP_I64
#undef MP_HEX
#undef MP_ENUM
#undef MP_TEXT
#undef MP_SEQUENCE

union mp_event_payload {
#define MP_EVENT(name, fields) struct mp_##name##_event name;
#include "trace/schema/events/all.def"
#undef MP_EVENT
};

// What every event begins with.
struct __attribute__((packed)) mp_event_header {
	struct mp_identity identity;
	uint64_t seq;
};

// The sink fills in the header, so that the whole reaches the trace in one copy.
struct mp_record {
	struct mp_event_header header;
	char payload[];
};

// Takes one process's events, one at a time. Texts and lists are only borrowed, and a null text is empty.
struct mp_sink {
	void (*emit)(struct mp_sink *sink, enum mp_event_kind kind, struct mp_record *record);
	// With a ring, a flat event that fits before `end` is written in place, with no call. `end` may be null.
	char *next, *end;
	uint64_t seq;     // of the next event
	uintptr_t origin; // what `next` would be at position 0
	_Atomic uint64_t *head;
	// Set by the first window. No message shows who saw whose lock or flag, so only the stamps tell.
	bool orders_stamps;
};

_Static_assert((int)MP_EVENT_KINDS <= (int)MP_KIND_END_OF_BLOCK, "a kind fits in a staged header");

static inline __attribute__((always_inline)) uint64_t mp_sink_stamp(const struct mp_sink *sink)
{
	return sink->orders_stamps ? mp_read_cycles_in_order() : mp_read_cycles();
}

// Completes the event that lies at `next`.
static inline __attribute__((always_inline)) void mp_sink_publish(struct mp_sink *sink, char *next,
                                                                  enum mp_event_kind kind, size_t size, uint64_t ticks)
{
	// A store that missed the cache would hold up the later stores that send a message.
	enum { PREFETCH_DISTANCE = 512 };
	uint64_t seq = sink->seq++;
	*(struct mp_staged_header *)next = (struct mp_staged_header){ticks, seq << MP_KIND_BITS | kind};
	sink->next = next + size;
	atomic_store_explicit(sink->head, (uintptr_t)next + size - sink->origin, memory_order_release);
	for (size_t line = 0; line < size && line < PREFETCH_DISTANCE; line += MP_LONGEST_CACHE_LINE)
		mp_prefetch_to_write(next + PREFETCH_DISTANCE + line);
}

// The tracer acts on the events of process.def, which come first.
#define MP_IS_WRITTEN_IN_PLACE(name) (MP_IS_FLAT_##name && MP_EVENT_##name >= MP_EVENT_send_posted)

// MP_EMIT(sink, send_granted, .op = 7). A null sink costs one test.
#define MP_EMIT(sink, name, ...) MP_EMIT_PAYLOAD(sink, name, ((struct mp_##name##_event){__VA_ARGS__}))
#define MP_EMIT_PAYLOAD(sink, name, value)                                                                             \
	do {                                                                                                           \
		struct mp_sink *emit_to = (sink);                                                                      \
		if (!emit_to)                                                                                          \
			break;                                                                                         \
		struct {                                                                                               \
			struct mp_event_header header;                                                                 \
			struct mp_##name##_event payload;                                                              \
		} on_stack, *emitted = &on_stack;                                                                      \
		/* The value comes first, since it may emit events itself. */                                          \
		const struct mp_##name##_event emit_value = (value);                                                   \
		if (MP_IS_WRITTEN_IN_PLACE(name) &&                                                                    \
		    (uintptr_t)emit_to->next + MP_PADDED(sizeof on_stack) <= (uintptr_t)emit_to->end)                  \
			emitted = (void *)emit_to->next;                                                               \
		emitted->payload = emit_value;                                                                         \
		if (__builtin_expect(emitted != &on_stack, 1))                                                         \
			mp_sink_publish(emit_to, (char *)emitted, MP_EVENT_##name, MP_PADDED(sizeof on_stack),         \
			                mp_sink_stamp(emit_to));                                                       \
		else                                                                                                   \
			emit_to->emit(emit_to, MP_EVENT_##name, (struct mp_record *)&on_stack);                        \
	} while (0)
