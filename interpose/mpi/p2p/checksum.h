#pragma once

#include <stdint.h>

#include "engine/buffer.h"

// Of the packed bytes, so the gaps of a strided buffer may change freely.
uint64_t mp_buffer_checksum(const struct mp_buffer *buffer);
