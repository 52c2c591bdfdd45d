// Requests that the engine serves. Their handles never reach the host. Use with the lock.
//
// A nonblocking call creates a request, starts its work and hands out mp_request_handle. A persistent one sets
// `is_persistent` and clears `is_active` instead of starting.
#pragma once

#include "interpose/mpi/call.h"

struct mp_request;

// Any function may be null.
struct mp_request_kind {
	// For MPI_Start. The request is already active and not over.
	void (*start)(struct mp_request *request, struct mp_call *call);
	// Fills in a status, which is empty otherwise. May be called more than once.
	void (*describe)(const struct mp_request *request, MPI_Status *status);
	// The program has learned that it is over.
	void (*finish)(struct mp_request *request, struct mp_call *call);
	// Without it, MPI_Cancel is refused.
	void (*cancel)(struct mp_request *request);
	// Adds the unfinished operations that it stands for, if those are not just `op`.
	void (*list_ops)(const struct mp_request *request, struct mp_op_ids *ids);
	// Frees `state`, once the request is neither running nor held by the program. May run on the monitor thread,
	// so it must not call the host.
	void (*release)(struct mp_request *request);
};

struct mp_request {
#ifdef OPEN_MPI
	// Open MPI's Fortran bindings read these two fields of the object behind a handle.
	char unread[88];
	intptr_t host_is_complete, unread_too;
#endif
	int32_t number; // its handle in Fortran
	bool is_persistent, is_active, is_freed;
	const struct mp_request_kind *kind; // null while it is spare
	struct mp_comm *comm;
	void *state; // the kind's own
	// Every kind sets `id`. Those that do not hand it to the engine end it with mp_request_complete.
	struct mp_op op;

	// For sends and receives.
	struct mp_datatype *datatype;
	uint64_t checksum;
	uint16_t flags;
	bool has_checksum;

	struct mp_request *next_spare;
};

// An active request that is not over, which holds a reference to the communicator.
struct mp_request *mp_request_create(const struct mp_request_kind *kind, struct mp_comm *comm);
void mp_request_destroy(struct mp_request *request);
// Destroys the request if the program has freed it.
void mp_request_complete(struct mp_request *request, enum mp_outcome outcome);

// No host uses numbers in this range for requests or messages.
enum { MP_FIRST_REQUEST_NUMBER = 0x10000000, MP_REQUEST_LIMIT = 1 << 26 };

static inline MPI_Request mp_request_handle(struct mp_request *request)
{
#ifdef OPEN_MPI
	return (MPI_Request)request;
#else
	return (MPI_Request)(intptr_t)request->number;
#endif
}
