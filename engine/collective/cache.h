// What a team keeps from one collective to the next.
#pragma once

#include "engine/collective/schedule.h"

// A cell is up to this many consecutive ranks on one node. Its first rank leads it.
enum { MP_CELL_MAX = 16 };

struct mp_cells {
	uint32_t count, own;
	uint32_t *starts; // one more than there are cells
};

struct mp_team_cache {
	struct mp_sink *sink;
	struct mp_counters *counters;
	bool is_strict;
	struct mp_chain running;
	struct mp_schedule *spare;
	struct mp_cells cells;
	struct mp_board *board;
	uint64_t board_demand; // calls so far that a board would have served
};

struct mp_team_cache *mp_team_open(struct mp_team *team);
const struct mp_cells *mp_team_cells(struct mp_team *team);
uint32_t mp_cell_of(const struct mp_cells *cells, uint32_t rank);
void mp_schedule_free(struct mp_schedule *schedule);
