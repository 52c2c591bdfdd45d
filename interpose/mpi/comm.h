// What the engine needs to know of a host communicator. Use with the lock.
#pragma once

#include <uthash.h>

#include "engine/chain.h"
#include "interpose/mpi/abi.h"
#include "interpose/mpi/group.h"

struct mp_comm {
	MPI_Comm handle;  // MPI_COMM_NULL once the program has freed it
	uint64_t context; // on MP_PLANE_TAGGED; alike on all members
	uint32_t rank;
	bool is_inter;
	struct mp_group members;
	struct mp_group peers; // whom its ranks address: the remote group, or else the members again
	unsigned references;

	// The collectives' own. `forget_collectives`, if set, is called just before the shadow is freed.
	struct mp_comm_collectives *collectives;
	void (*forget_collectives)(struct mp_comm *comm);

	uint64_t parent, children;
	uint32_t site;
	bool is_being_duplicated;
	MPI_Errhandler last_handler; // for errors that come after the handle was freed
	struct mp_bsend_space *bsend_space;
	char *name;
	struct mp_chain all;
	UT_hash_handle hh;
};

enum { MP_COMM_CACHE_SIZE = 16 };
extern struct mp_comm *mp_comm_cache[MP_COMM_CACHE_SIZE];

struct mp_comm *mp_comm_find_slowly(MPI_Comm handle);
void mp_comm_destroy(struct mp_comm *comm);

static inline struct mp_comm **mp_comm_cache_slot(MPI_Comm handle)
{
	return &mp_comm_cache[(uint64_t)(uintptr_t)handle * 0x9e3779b97f4a7c15 >> 60];
}

// Null for an invalid handle, and for a communicator whose traffic stays with the host.
static inline struct mp_comm *mp_comm_find(MPI_Comm handle)
{
	struct mp_comm *comm = *mp_comm_cache_slot(handle);
	return comm && comm->handle == handle ? comm : mp_comm_find_slowly(handle);
}

static inline struct mp_comm *mp_comm_retain(struct mp_comm *comm)
{
	comm->references++;
	return comm;
}

static inline void mp_comm_release(struct mp_comm *comm)
{
	if (--comm->references == 0)
		mp_comm_destroy(comm);
}
