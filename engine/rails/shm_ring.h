// A ring in shared memory, with one writer and one reader.
//
// Each frame takes one cell of a cache line, which holds its ready stamp and, if it is small, the frame itself: so a
// small message moves one line between cores. Larger frames lie in the bulk area.
#pragma once

#include <stdatomic.h>

#include "engine/rail.h"

enum {
	MP_CACHE_LINE = 64,
	MP_RING_CELLS = 512,
	// Most rings use only the front of their bulk area. A wide one is 1.6 times as fast, since by the time that a
	// line is written again it has left the reader's own cache.
	MP_RING_BULK = 1 << 20,
	MP_RING_NARROW = 88 << 10,
	MP_CELL_BYTES = MP_CACHE_LINE - 2 * sizeof(uint32_t),
};

struct mp_cell {
	_Atomic uint32_t stamp; // the frame's number, from 1
	uint32_t size;
	union {
		struct {
			uint64_t bulk_start; // counted from the ring's creation
			bool is_streamed;
		};
		char bytes[MP_CELL_BYTES];
	};
};

struct mp_ring {
	struct mp_address writer;
	// Two lines apart, because processors fetch lines in pairs.
	_Alignas(2 * MP_CACHE_LINE) atomic_bool writer_has_closed, writer_needs_room;
	atomic_bool reader_prefers_streaming;
	_Alignas(2 * MP_CACHE_LINE) _Atomic uint64_t cells_read, bulk_read;
	_Alignas(2 * MP_CACHE_LINE) struct mp_cell cells[MP_RING_CELLS];
	char bulk[MP_RING_BULK];
};

// The reader's progress is only looked at when the ring seems full.
struct mp_ring_writer {
	struct mp_ring *ring;
	uint64_t cells_written, cells_limit;
	uint64_t bulk_written, bulk_limit;
	size_t bulk_used; // MP_RING_NARROW or MP_RING_BULK
};

struct mp_ring_reader {
	struct mp_ring *ring;
	uint64_t cells_read;
};

static inline size_t mp_ring_round(size_t size)
{
	return (size + MP_CACHE_LINE - 1) & ~(size_t)(MP_CACHE_LINE - 1);
}

// Where a frame would begin: one that does not fit before the area's end starts the next lap.
static inline uint64_t mp_ring_bulk_start(const struct mp_ring_writer *writer, size_t size)
{
	size_t offset = writer->bulk_written % MP_RING_BULK;
	return writer->bulk_written + (offset + size > writer->bulk_used ? MP_RING_BULK - offset : 0);
}

static inline void *mp_ring_reserve(struct mp_ring_writer *writer, size_t size)
{
	struct mp_ring *ring = writer->ring;
	// These loads pair with mp_ring_release: the reader is done with what they free.
	if (writer->cells_written == writer->cells_limit) {
		writer->cells_limit = atomic_load_explicit(&ring->cells_read, memory_order_acquire) + MP_RING_CELLS;
		if (writer->cells_written == writer->cells_limit)
			return NULL;
	}
	if (size <= MP_CELL_BYTES)
		return ring->cells[writer->cells_written % MP_RING_CELLS].bytes;
	uint64_t start = mp_ring_bulk_start(writer, size);
	if (start + size > writer->bulk_limit) {
		writer->bulk_limit = atomic_load_explicit(&ring->bulk_read, memory_order_acquire) + MP_RING_BULK;
		if (start + size > writer->bulk_limit)
			return NULL;
	}
	return &ring->bulk[start % MP_RING_BULK];
}

// `size` is as reserved.
static inline void mp_ring_commit(struct mp_ring_writer *writer, size_t size, bool is_streamed)
{
	struct mp_cell *cell = &writer->ring->cells[writer->cells_written % MP_RING_CELLS];
	if (size > MP_CELL_BYTES) {
		uint64_t start = mp_ring_bulk_start(writer, size);
		cell->bulk_start = start;
		cell->is_streamed = is_streamed;
		writer->bulk_written = start + mp_ring_round(size);
	}
	cell->size = (uint32_t)size;
	// Publishes the frame to the load in mp_ring_peek.
	atomic_store_explicit(&cell->stamp, (uint32_t)++writer->cells_written, memory_order_release);
}

// In a burst, takes a later cell from the reader's cache ahead of time. A lone frame is better off without: the
// reader looks at the cell after it at once.
static inline void mp_ring_prepare_burst(const struct mp_ring_writer *writer)
{
	enum { CELLS_AHEAD = 6 };
	if (writer->cells_written + CELLS_AHEAD < writer->cells_limit)
		__builtin_prefetch(&writer->ring->cells[(writer->cells_written + CELLS_AHEAD) % MP_RING_CELLS], 1);
}

static inline const struct mp_cell *mp_ring_peek(const struct mp_ring_reader *reader)
{
	const struct mp_cell *cell = &reader->ring->cells[reader->cells_read % MP_RING_CELLS];
	return atomic_load_explicit(&cell->stamp, memory_order_acquire) == (uint32_t)(reader->cells_read + 1) ? cell
	                                                                                                      : NULL;
}

static inline const void *mp_ring_frame(const struct mp_ring_reader *reader, const struct mp_cell *cell)
{
	return cell->size <= MP_CELL_BYTES ? cell->bytes : &reader->ring->bulk[cell->bulk_start % MP_RING_BULK];
}

static inline void mp_ring_release(struct mp_ring_reader *reader, const struct mp_cell *cell)
{
	if (cell->size > MP_CELL_BYTES)
		atomic_store_explicit(&reader->ring->bulk_read, cell->bulk_start + mp_ring_round(cell->size),
		                      memory_order_release);
	atomic_store_explicit(&reader->ring->cells_read, ++reader->cells_read, memory_order_release);
}
