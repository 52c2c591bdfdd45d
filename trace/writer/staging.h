// A process's end of its ring of events.
#pragma once

#include "trace/control/socket.h"

struct mp_staging {
	struct mp_event_ring *ring; // null if events go straight to LTTng
	uint64_t size, untouched;   // the second is the first position whose page may still fault
	char *block_end;
	// Sends a request to the recorder, and returns whether there is one.
	bool (*ask)(struct mp_sink *sink, enum mp_control_request_kind kind);
	uint64_t state_start; // the position of the state dump that is being written, or UINT64_MAX
	bool is_state_urgent, has_overwritten;
	int64_t patience_returns_ms;
};

// Set `size` and `ask` first. Maps the ring, and points the sink at its start. Returns false and sets errno on failure.
bool mp_staging_open(struct mp_staging *staging, struct mp_sink *sink, int ring_file);
// Writes an event with the sink's next number, unless it takes more than `most` bytes, which is less than a block. It
// may wait for the recorder.
bool mp_stage(struct mp_staging *staging, struct mp_sink *sink, enum mp_event_kind kind, const void *payload,
              size_t most);
// True once after each time that events were overwritten, when the recorder reads again.
bool mp_staging_needs_state(struct mp_staging *staging);
