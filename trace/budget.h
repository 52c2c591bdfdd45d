// How a node's memory for trace buffers, and a flight recording's room on disk, are divided among LTTng's buffers.
#pragma once

#include <stdint.h>

struct mp_budget {
	uint32_t lanes;                // LTTng makes one buffer and one stream for each possible processor
	uint64_t packet_size, packets; // of each lane; powers of two
	uint64_t file_size, files;     // of each lane in a flight recording, otherwise 0
};

// `history` is the size of a flight recording, or 0. Returns what is too small, or null.
const char *mp_plan_budget(struct mp_budget *budget, uint32_t lanes, uint64_t free_memory, uint64_t history);
// The same for this node.
const char *mp_plan_node_budget(struct mp_budget *budget, uint64_t history);
uint64_t mp_budget_memory(const struct mp_budget *budget);
