// What any call that moves data says, whichever of libfabric's forms it came in.
#pragma once

#include "interpose/fabric/observer/objects.h"

struct post {
	struct mp_caller caller;
	uint64_t flags; // the call's or the endpoint's
	uint64_t kind;  // FI_SEND or FI_RECV, perhaps with FI_TAGGED; FI_RMA with FI_READ or FI_WRITE; or FI_ATOMIC
	const struct iovec *iov;
	size_t iov_count;
	fi_addr_t address;
	uint64_t tag, ignore;
	void *context;
	bool is_injected;
};

// Records a call of the program's, given what the provider returned.
void post_note(struct endpoint *endpoint, const struct post *post, ssize_t status);
