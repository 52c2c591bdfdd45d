// Watches the room that is left on the disk that a trace goes to.
#pragma once

#include <stdint.h>

enum mp_disk_outlook {
	MP_DISK_ROOMY,
	MP_DISK_FILLING, // at this rate it is full within minutes
	MP_DISK_FULL,    // what is left belongs to the job's own output, and to the states that explain a hang
};

struct mp_disk {
	uint64_t free_bytes;
	int64_t checked_ms;
};

enum mp_disk_outlook mp_disk_check(struct mp_disk *disk, const char *path);
// On a disk that could fill between two checks, the size of a flight recording that fits. Otherwise 0.
uint64_t mp_disk_history_limit(const char *path);
