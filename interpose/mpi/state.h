// The back end's state. All of it is guarded by the runtime's lock.
#pragma once

#include "interpose/runtime/wait.h"

struct mp_mpi {
	struct mp_runtime runtime;
	// Read without the lock. Before and after, every call goes to the host.
	bool is_open;
	uint32_t rank, size;
	int tag_limit;
};

extern struct mp_mpi mp_mpi;
