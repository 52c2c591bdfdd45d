#include "engine/copy.h"

#include <stdbool.h>
#include <stdint.h>

#include "engine/layout/vectorize.h"

// The distance that gave the best pipelined rate between two cores.
enum { LINE = 64, AHEAD = 2048 };

typedef char half_line __attribute__((vector_size(LINE / 2), aligned(1), may_alias));

static inline __attribute__((always_inline)) void copy_line(char *to, const char *from)
{
	half_line first = ((const half_line *)from)[0], second = ((const half_line *)from)[1];
	((half_line *)to)[0] = first;
	((half_line *)to)[1] = second;
}

// The first and last lines overlap the others, so that the stores in between are aligned.
static inline __attribute__((always_inline)) void copy_lines(char *to, const char *from, size_t size, bool is_outward)
{
	copy_line(to, from);
	for (size_t at = LINE - (uintptr_t)to % LINE; at + LINE <= size; at += LINE) {
		if (is_outward)
			__builtin_prefetch(to + at + AHEAD, 1);
		else
			__builtin_prefetch(from + at + AHEAD, 0, 0);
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
