// A pair of rings in shared memory, one for each direction between two processes.
//
// Each frame takes one cell of a cache line, which holds its sequence stamp and, if it is small, the frame itself: so a
// small message moves one line between cores. Larger frames lie in the bulk area, or in a bounce buffer.
//
// A bounce buffer belongs to the process that read it last, so it is used in both directions. Writing over lines that
// one has just read takes none from the other core, which makes an exchange 1.5 times as fast.
#pragma once

#include <stdatomic.h>

#include "engine/rails/rail.h"
#include "engine/rails/shm_segment.h"
#include "trace/base/cpu.h"

enum {
	MP_CACHE_LINE = 64,
	MP_RING_CELLS = 512,
	// A wide bulk area is up to three times as fast as a narrow one, since by the time that a line is written again
	// it has left the reader's own cache.
	MP_RING_BULK = 1 << 20,
	MP_RING_NARROW = 88 << 10,
	MP_BOUNCE_BUFFERS = 8,
	MP_RING_FRAME_MAX = (28 << 10) + 2 * MP_CACHE_LINE,
	MP_BOUNCE_MIN = 1 << 10,
	MP_CELL_BYTES = MP_CACHE_LINE - 2 * sizeof(uint32_t),
};

struct mp_cell {
	_Atomic uint32_t stamp; // the frame's number, from 1
	uint32_t size;
	union {
		struct {
			uint64_t bulk_start; // counted from the ring's creation
			uint32_t write_ns;   // 0 if the frame is not timed
			uint8_t bounce;      // as the reader numbers it
			bool is_bounced, is_wide, is_streamed;
		};
		char bytes[MP_CELL_BYTES];
	};
};

struct mp_ring {
	struct mp_address writer;
	uint32_t extension; // its index in the inbox; set before the first frame that uses it
	_Alignas(MP_SHARING_DISTANCE) atomic_bool writer_has_closed, writer_needs_room, reader_prefers_streaming;
	_Alignas(MP_SHARING_DISTANCE) _Atomic uint64_t cells_read, bulk_read;
	_Alignas(MP_SHARING_DISTANCE) struct mp_cell cells[MP_RING_CELLS];
	char bulk[MP_RING_NARROW];
};

// The memory that only a few busy rings get.
struct mp_ring_extension {
	char bulk[MP_RING_BULK];
	char bounce[MP_BOUNCE_BUFFERS][MP_RING_FRAME_MAX];
	char padding[MP_SHM_PADDING(MP_BOUNCE_BUFFERS * MP_RING_FRAME_MAX)];
};

// One process's view. The reader's progress is only looked at when the outgoing ring seems full.
struct mp_rings {
	struct mp_ring *out, *in;                                   // each null until its first frame
	struct mp_ring_extension *out_extension, *inbox_extensions; // the first is null while `out` is narrow
	uint64_t cells_written, cells_limit, cells_read;
	uint64_t bulk_written, bulk_limit;
	char *bulk; // that of `out` or of its extension
	size_t bulk_size;
	// The bounce buffers held, as a stack. The outgoing ring's have the lower numbers.
	uint8_t bounce[2 * MP_BOUNCE_BUFFERS], bounce_count;
};

static inline size_t mp_ring_round(size_t size)
{
	return (size + MP_CACHE_LINE - 1) & ~(size_t)(MP_CACHE_LINE - 1);
}

static inline void mp_ring_widen(struct mp_rings *rings, struct mp_ring_extension *extension, uint32_t index)
{
	rings->out_extension = extension;
	rings->bulk = extension->bulk;
	rings->bulk_size = MP_RING_BULK;
	rings->out->extension = index;
	for (unsigned bounce = 0; bounce < MP_BOUNCE_BUFFERS; bounce++)
		rings->bounce[rings->bounce_count++] = (uint8_t)bounce;
}

static inline struct mp_ring_extension *mp_ring_in_extension(const struct mp_rings *rings)
{
	return &rings->inbox_extensions[rings->in->extension];
}

static inline char *mp_ring_bounce_buffer(const struct mp_rings *rings, unsigned number)
{
	return (number < MP_BOUNCE_BUFFERS ? rings->out_extension : mp_ring_in_extension(rings))
	        ->bounce[number % MP_BOUNCE_BUFFERS];
}

static inline bool mp_ring_bounces(const struct mp_rings *rings, size_t size, bool is_streamed)
{
	return size >= MP_BOUNCE_MIN && rings->bounce_count && !is_streamed;
}

// Where a frame would begin: one that does not fit before the area's end starts the next lap.
static inline uint64_t mp_ring_bulk_start(const struct mp_rings *rings, size_t size)
{
	size_t offset = rings->bulk_written % MP_RING_BULK;
	return rings->bulk_written + (offset + size > rings->bulk_size ? MP_RING_BULK - offset : 0);
}

static inline void *mp_ring_reserve(struct mp_rings *rings, size_t size, bool is_streamed)
{
	struct mp_ring *ring = rings->out;
	// These loads pair with mp_ring_release: the reader is done with what they free.
	if (rings->cells_written == rings->cells_limit) {
		rings->cells_limit = atomic_load_explicit(&ring->cells_read, memory_order_acquire) + MP_RING_CELLS;
		if (rings->cells_written == rings->cells_limit)
			return NULL;
	}
	if (size <= MP_CELL_BYTES) {
		struct mp_cell *cell = &ring->cells[rings->cells_written % MP_RING_CELLS];
		// The line comes from the reader's cache while the send is being recorded.
		mp_prefetch_to_write(cell);
		return cell->bytes;
	}
	if (mp_ring_bounces(rings, size, is_streamed))
		return mp_ring_bounce_buffer(rings, rings->bounce[rings->bounce_count - 1]);
	uint64_t start = mp_ring_bulk_start(rings, size);
	if (start + size > rings->bulk_limit) {
		rings->bulk_limit = atomic_load_explicit(&ring->bulk_read, memory_order_acquire) + MP_RING_BULK;
		if (start + size > rings->bulk_limit)
			return NULL;
	}
	return rings->bulk + start % MP_RING_BULK;
}

// The arguments are as reserved.
static inline void mp_ring_commit(struct mp_rings *rings, size_t size, bool is_streamed, uint64_t write_ns)
{
	struct mp_cell *cell = &rings->out->cells[rings->cells_written % MP_RING_CELLS];
	if (size > MP_CELL_BYTES) {
		cell->write_ns = (uint32_t)write_ns;
		cell->is_streamed = is_streamed;
		cell->is_wide = rings->out_extension;
		cell->is_bounced = mp_ring_bounces(rings, size, is_streamed);
		if (cell->is_bounced) {
			cell->bounce = rings->bounce[--rings->bounce_count] ^ MP_BOUNCE_BUFFERS;
		} else {
			uint64_t start = cell->bulk_start = mp_ring_bulk_start(rings, size);
			rings->bulk_written = start + mp_ring_round(size);
		}
	}
	cell->size = (uint32_t)size;
	// Publishes the frame to the load in mp_ring_peek.
	atomic_store_explicit(&cell->stamp, (uint32_t)++rings->cells_written, memory_order_release);
}

// In a burst, takes several later cells from the reader's cache at once instead of one miss for each frame. It stores,
// because a prefetch would leave the lines shared.
static inline void mp_ring_prepare_burst(const struct mp_rings *rings)
{
	enum { BATCH = 4 };
	uint64_t first = rings->cells_written + BATCH;
	if (first % BATCH == 0 && first + BATCH <= rings->cells_limit)
		for (unsigned i = 0; i < BATCH; i++)
			rings->out->cells[first % MP_RING_CELLS + i].size = 0;
}

static inline const struct mp_cell *mp_ring_peek(const struct mp_rings *rings)
{
	const struct mp_cell *cell = &rings->in->cells[rings->cells_read % MP_RING_CELLS];
	return atomic_load_explicit(&cell->stamp, memory_order_acquire) == (uint32_t)(rings->cells_read + 1) ? cell
	                                                                                                     : NULL;
}

static inline const void *mp_ring_frame(const struct mp_rings *rings, const struct mp_cell *cell)
{
	if (cell->size <= MP_CELL_BYTES)
		return cell->bytes;
	if (cell->is_bounced)
		return mp_ring_bounce_buffer(rings, cell->bounce);
	return (cell->is_wide ? mp_ring_in_extension(rings)->bulk : rings->in->bulk) + cell->bulk_start % MP_RING_BULK;
}

static inline void mp_ring_release(struct mp_rings *rings, const struct mp_cell *cell)
{
	if (cell->size > MP_CELL_BYTES && cell->is_bounced)
		rings->bounce[rings->bounce_count++] = cell->bounce;
	else if (cell->size > MP_CELL_BYTES)
		atomic_store_explicit(&rings->in->bulk_read, cell->bulk_start + mp_ring_round(cell->size),
		                      memory_order_release);
	atomic_store_explicit(&rings->in->cells_read, ++rings->cells_read, memory_order_release);
}
