#pragma once

#include <stdint.h>

#include "engine/buffer.h"
#include "interpose/mpi/state.h"

// Whether a buffer that the program must leave alone is read twice, to see that it does.
static inline bool mp_is_checksummed(size_t size)
{
	enum { ALWAYS_CHECKED_SIZE = 4096 };
	return mp_mpi.runtime.sink && size && (size <= ALWAYS_CHECKED_SIZE || mp_mpi.runtime.options.check_buffers);
}

// Of the packed bytes, so the gaps of a strided buffer may change freely.
uint64_t mp_buffer_checksum(const struct mp_buffer *buffer);
