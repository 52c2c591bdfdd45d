// Large messages in one copy, straight from the sender's memory through the kernel.
//
// Between cores that share a cache, two pipelined copies through a ring are faster; between others this is, by three
// times. Nothing tells a virtual machine which it has, so the receiver times both and the sender follows.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "engine/rails/shm_file.h"

enum { MP_FETCH_LEAST = 32 << 10, MP_FETCH_CLASSES = 4 };

// In the sender's inbox: a receiver's request that it copy half, so that both cores work.
struct mp_fetch_share {
	_Atomic enum { MP_SHARE_FREE, MP_SHARE_HELD, MP_SHARE_OFFERED, MP_SHARE_TAKEN, MP_SHARE_DONE } stage;
	int32_t pid;
	uint64_t from, to, size;
};

// In a ring, from its reader: a bit for each class of size.
struct mp_fetch_advice {
	_Atomic uint8_t prefers_ring;
	atomic_bool is_forbidden;
};

// The receiver's, in picoseconds a byte; 0 until measured.
struct mp_fetch_costs {
	uint64_t ring, fetch[MP_FETCH_CLASSES];
};

// The sender's.
struct mp_fetch_turns {
	uint32_t count[MP_FETCH_CLASSES];
};

// Follows the advice, but now and then tries the other way, so that both stay measured.
bool mp_fetch_is_advised(const struct mp_fetch_advice *advice, struct mp_fetch_turns *turns, size_t size);
void mp_fetch_note_ring(struct mp_fetch_costs *costs, struct mp_fetch_advice *advice, size_t size, uint64_t ns);
void mp_fetch_note_fetch(struct mp_fetch_costs *costs, struct mp_fetch_advice *advice, size_t size, uint64_t ns);

// Returns false, with errno set, if the kernel refuses.
bool mp_fetch(const struct mp_shm_file *sender, struct mp_fetch_share *share, void *to, uint64_t from, size_t size);
void mp_fetch_help(struct mp_fetch_share *share);

static inline bool mp_fetch_wants_help(const struct mp_fetch_share *share)
{
	return atomic_load_explicit(&share->stage, memory_order_relaxed) == MP_SHARE_OFFERED;
}
