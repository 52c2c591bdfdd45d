#include "interpose/mpi/p2p/checksum.h"

#include <xxhash.h>

enum { PIECE_SIZE = 4096 };

static uint64_t checksum_in_pieces(const struct mp_buffer *buffer)
{
	char piece[PIECE_SIZE];
	uint64_t checksum = 0;
	for (size_t offset = 0; offset < buffer->size; offset += PIECE_SIZE) {
		size_t length = buffer->size - offset < PIECE_SIZE ? buffer->size - offset : PIECE_SIZE;
		mp_buffer_pack(buffer, offset, length, piece);
		checksum = XXH3_64bits_withSeed(piece, length, checksum);
	}
	return checksum;
}

uint64_t mp_buffer_checksum(const struct mp_buffer *buffer)
{
	return buffer->layout ? checksum_in_pieces(buffer) : XXH3_64bits(buffer->base, buffer->size);
}
