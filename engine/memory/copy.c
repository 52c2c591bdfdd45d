#include "engine/memory/copy.h"

#include <stdbool.h>
#include <stdint.h>
#ifdef __x86_64__
#include <emmintrin.h>
#endif

#include "trace/base/cpu.h"

// The distance that gave the best pipelined rate between two cores.
enum { LINE = 64, AHEAD = 2048 };

typedef char half_line __attribute__((vector_size(LINE / 2), aligned(1), may_alias));

MP_INLINE void copy_line(char *to, const char *from)
{
	half_line first = ((const half_line *)from)[0], second = ((const half_line *)from)[1];
	((half_line *)to)[0] = first;
	((half_line *)to)[1] = second;
}

// The first and last lines overlap the others, so that the stores in between are aligned.
MP_INLINE void copy_lines(char *to, const char *from, size_t size, bool is_outward)
{
	copy_line(to, from);
	for (size_t at = LINE - (uintptr_t)to % LINE; at + LINE <= size; at += LINE) {
		// The other core may own the lines past the end.
		if (at + AHEAD < size) {
			if (!is_outward)
				__builtin_prefetch(from + at + AHEAD);
			// Neither a shared buffer nor a large receive buffer is in this core's cache.
			mp_prefetch_to_write(to + at + AHEAD);
		}
		copy_line(to + at, from + at);
	}
	copy_line(to + size - LINE, from + size - LINE);
}

MP_VECTORIZED static void copy_out(void *shared, const void *from, size_t size)
{
	copy_lines(shared, from, size, true);
}

MP_VECTORIZED static void copy_in(void *to, const void *shared, size_t size)
{
	copy_lines(to, shared, size, false);
}

void mp_copy_long_out(void *shared, const void *from, size_t size)
{
	copy_out(shared, from, size);
}

void mp_copy_long_in(void *to, const void *shared, size_t size)
{
	copy_in(to, shared, size);
}

#ifdef __x86_64__

// A line that is only partly streamed costs a read from memory, so the ragged ends go through the cache.
void mp_stream_out(void *shared, const void *from, size_t size)
{
	size_t at = MIN(-(uintptr_t)shared % LINE, size), end = at + (size - at) / LINE * LINE;
	mp_copy_short(shared, from, at);
	for (; at < end; at += LINE) {
		const __m128i_u *source = (const void *)((const char *)from + at);
		__m128i *target = (void *)((char *)shared + at);
#pragma GCC unroll 4
		for (size_t part = 0; part < LINE / sizeof *target; part++)
			_mm_stream_si128(target + part, source[part]);
	}
	mp_copy_short((char *)shared + end, (const char *)from + end, size - end);
}

void mp_stream_end(void)
{
	_mm_sfence();
}

#else

void mp_stream_out(void *shared, const void *from, size_t size)
{
	mp_copy_out(shared, from, size);
}

void mp_stream_end(void)
{
}

#endif
