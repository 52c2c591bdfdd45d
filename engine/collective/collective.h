// Collectives, as schedules of sends, receives and local steps that the engine's progress drives.
#pragma once

#include "engine/collective/team.h"
#include "engine/layout/layout.h"
#include "engine/layout/reduce.h"

struct mp_block {
	struct mp_buffer buffer;
	uint32_t type; // only passed on to the trace
};

// What a process gives or gets: one block, or one for each peer.
struct mp_blocks {
	struct mp_block first;
	ptrdiff_t stride;            // from one peer's block to the next
	const struct mp_block *each; // instead, if the blocks differ
};

struct mp_reduction {
	enum mp_operator operation;
	const struct mp_layout *element;
	bool is_commutative;
	mp_kernel *kernel;
	size_t unit; // the size of the kernel's scalar
	// Without a kernel: right = left op right, for elements that lie as the program has them. Runs as a task.
	void (*apply)(const struct mp_reduction *reduction, const void *left, void *right, size_t count);
};

// An edge's number tells apart several edges between the same two ranks. A rank of MP_ANY is no neighbour.
struct mp_neighbor {
	uint32_t rank, edge;
};

struct mp_neighbors {
	uint32_t source_count, destination_count;
	const struct mp_neighbor *sources, *destinations;
};

struct mp_collective_call {
	enum mp_collective_kind kind;
	uint32_t root;
	struct mp_blocks send, receive; // a broadcast sends at its root and receives elsewhere
	bool is_in_place;               // what would be sent lies in `receive`
	bool is_irregular;              // sizes may differ from rank to rank: the v and w forms
	const struct mp_reduction *reduction;
	const struct mp_neighbors *neighbors;
};

struct mp_collective {
	// May be set while the collective is not over. Called once, from a progress call, and may destroy it.
	void (*on_over)(struct mp_collective *collective);
	void *owner;

	uint64_t id;
	bool is_over;
	enum mp_outcome outcome;
};

// The call's arrays are copied and its layouts held. The team and the reduction must outlive the collective.
struct mp_collective *mp_collective_create(struct mp_team *team, const struct mp_collective_call *call);
// May finish at once, and may be called again when it is over. `flags` are for the trace, such as MP_OP_BLOCKING.
void mp_collective_start(struct mp_collective *collective, uint32_t site, uint16_t flags);
// It must be over or never started, unless the engine is already destroyed.
void mp_collective_destroy(struct mp_collective *collective);

// Within a state, restates the team's pending collectives.
void mp_team_restate(struct mp_team *team);
