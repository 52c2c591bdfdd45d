#include "engine/collective/board.h"
#include "engine/collective/cache.h"
#include "engine/memory.h"

struct mp_team_cache *mp_team_open(struct mp_team *team)
{
	const struct mp_engine_config *config = mp_engine_config(team->engine);

	team->cache = mp_allocate(sizeof *team->cache);
	*team->cache = (struct mp_team_cache){
	        .sink = config->sink, .counters = mp_engine_counters(team->engine), .is_strict = config->strict};
	mp_chain_init(&team->cache->running);
	return team->cache;
}

void mp_team_close(struct mp_team *team)
{
	struct mp_team_cache *cache = team->cache;

	if (!cache)
		return;
	mp_board_destroy(cache->board);
	mp_schedule_free(cache->spare);
	free(cache->cells.starts);
	free(cache);
	team->cache = NULL;
}

void mp_team_restate(struct mp_team *team)
{
	if (team->cache)
		MP_CHAIN_EACH (link, &team->cache->running)
			mp_trace_start(MP_CONTAINER(link, struct mp_schedule, running));
}

static uint64_t node_of(const struct mp_team *team, uint32_t rank)
{
	const struct mp_engine_config *config = mp_engine_config(team->engine);
	struct mp_address address;

	config->locate(config->owner, team->peer(team, false, rank), &address);
	return address.node;
}

const struct mp_cells *mp_team_cells(struct mp_team *team)
{
	struct mp_cells *cells = &team->cache->cells;
	uint64_t last_node = 0;

	if (cells->starts)
		return cells;
	cells->starts = mp_reallocate(NULL, (size_t)team->size + 1, sizeof *cells->starts);
	for (uint32_t rank = 0; rank < team->size; rank++) {
		uint64_t node = team->size > 1 ? node_of(team, rank) : 0;

		if (!node || node != last_node || rank - cells->starts[cells->count - 1] == MP_CELL_MAX)
			cells->starts[cells->count++] = rank;
		last_node = node;
	}
	cells->starts[cells->count] = team->size;
	cells->starts = mp_reallocate(cells->starts, (size_t)cells->count + 1, sizeof *cells->starts);
	cells->own = mp_cell_of(cells, team->rank);
	return cells;
}

uint32_t mp_cell_of(const struct mp_cells *cells, uint32_t rank)
{
	uint32_t cell = 0;

	for (uint32_t count = cells->count; count > 1; count -= count / 2)
		if (cells->starts[cell + count / 2] <= rank)
			cell += count / 2;
	return cell;
}
