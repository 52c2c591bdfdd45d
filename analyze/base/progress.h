// Shows how far long work has come, on standard error if that is a terminal.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct mp_progress {
	const char *task; // "reading the trace"
	uint64_t total;
	uint64_t next_ms;
	bool is_shown;
};

// Reads the clock, so call it only every few thousand steps. Shows nothing in the first second.
void mp_progress_show(struct mp_progress *progress, uint64_t done);
void mp_progress_clear(struct mp_progress *progress);
