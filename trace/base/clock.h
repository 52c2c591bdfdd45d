#pragma once

#include <stdint.h>
#include <time.h>

#include "trace/base/cpu.h"

#define MP_MICROSECOND UINT64_C(1000)
#define MP_MILLISECOND (1000 * MP_MICROSECOND)
#define MP_SECOND (1000 * MP_MILLISECOND)

// 0 if there is no such clock.
static inline uint64_t mp_read_clock(clockid_t clock)
{
	struct timespec time = {0};
	clock_gettime(clock, &time);
	return (uint64_t)time.tv_sec * MP_SECOND + (uint64_t)time.tv_nsec;
}

static inline uint64_t mp_now(void)
{
	return mp_read_clock(CLOCK_MONOTONIC);
}

static inline struct timespec mp_timespec(uint64_t ns)
{
	return (struct timespec){(time_t)(ns / MP_SECOND), (long)(ns % MP_SECOND)};
}
