#include "interpose/mpi/objects/window.h"

#include "interpose/mpi/objects/checksum.h"
#include "interpose/mpi/objects/delay.h"
#include "interpose/runtime/buffers/accesses.h"
#include "trace/base/alloc.h"

// A million operations in one epoch should not cost a hundred megabytes.
enum { MAX_WATCHED = 1 << 16 };
enum { SOURCE, RESULT, BUFFERS };

struct mp_watched {
	struct mp_list of_window, of_rank;
	struct mp_win *win;
	struct mp_buffer buffers[BUFFERS]; // empty unless watched
	uint64_t checksums[BUFFERS];
	struct mp_pending_buffer *pending[BUFFERS]; // null unless sampled
	uint32_t rank, site;
	void **holder;
};

// A program may make millions of small operations, and malloc would take a tenth of each.
static struct mp_list spares = {&spares, &spares};

static struct mp_watched *take_spare(void)
{
	if (mp_list_is_empty(&spares))
		return mp_allocate(sizeof(struct mp_watched));
	return MP_CONTAINER(mp_list_take(spares.previous), struct mp_watched, of_window);
}

static void list_watched(struct mp_win *win, struct mp_watched *watched)
{
	if (!win->watched_by_rank) {
		win->watched_by_rank = mp_reallocate(NULL, win->window.size, sizeof *win->watched_by_rank);
		for (uint32_t rank = 0; rank < win->window.size; rank++)
			mp_list_init(&win->watched_by_rank[rank]);
	}
	mp_list_append(&win->watched, &watched->of_window);
	mp_list_append(&win->watched_by_rank[watched->rank], &watched->of_rank);
	win->watched_count++;
}

void mp_buffers_watch(struct mp_win *win, const struct mp_window_access *access, bool is_complete,
                      struct mp_call *sampled, void **holder)
{
	// The result may overwrite the source, which is not the program's doing.
	bool has_source = access->source.size && (!access->result.size || access->result.base != access->source.base);
	bool has_result = access->result.size && is_complete;
	if (!mp_takes_checksum(access->target.size, sampled) || (!has_source && !has_result && !sampled) ||
	    win->watched_count == MAX_WATCHED)
		return;
	struct mp_watched *watched = take_spare();
	watched->win = win;
	watched->rank = access->rank;
	watched->site = access->site;
	watched->holder = holder;
	watched->buffers[SOURCE] = has_source ? access->source : (struct mp_buffer){0};
	watched->buffers[RESULT] = has_result ? access->result : (struct mp_buffer){0};
	for (int i = 0; i < BUFFERS; i++) {
		watched->pending[i] = NULL;
		mp_layout_hold(watched->buffers[i].layout);
		watched->checksums[i] = watched->buffers[i].size ? mp_watched_checksum(&watched->buffers[i]) : 0;
	}
	for (int i = 0; sampled && i < BUFFERS; i++)
		watched->pending[i] = mp_pending_begin(&mp_mpi.runtime, &sampled->caller, access->site,
		                                       i == SOURCE ? MP_USE_SOURCE : MP_USE_RESULT,
		                                       i == SOURCE ? &access->source : &access->result, 1);
	if (sampled)
		mp_delay_if_due(sampled, (struct mp_delayed_call){0});
	list_watched(win, watched);
	if (holder)
		*holder = watched;
}

static void forget(struct mp_watched *watched)
{
	if (watched->holder)
		*watched->holder = NULL;
	mp_list_remove(&watched->of_window);
	mp_list_remove(&watched->of_rank);
	watched->win->watched_count--;
	for (int i = 0; i < BUFFERS; i++) {
		mp_layout_release(watched->buffers[i].layout);
		if (watched->pending[i])
			mp_pending_end(watched->pending[i], 0);
	}
	mp_list_append(&spares, &watched->of_window);
}

void mp_watched_check(struct mp_watched *watched, struct mp_call *call)
{
	const struct mp_win *win = watched->win;
	bool is_readable = true;
	for (int i = 0; i < BUFFERS; i++) {
		is_readable &= !watched->pending[i] || mp_pending_end(watched->pending[i], mp_call_site(call));
		watched->pending[i] = NULL;
	}
	for (int i = 0; is_readable && i < BUFFERS; i++)
		if (watched->buffers[i].size && watched->checksums[i] != mp_watched_checksum(&watched->buffers[i]))
			MP_EMIT(mp_mpi.runtime.sink, window_buffer_modified, .context = win->comm->context,
			        .peer = win->window.members[watched->rank].peer, .site = mp_call_site(call),
			        .posted_site = watched->site, .is_result = i == RESULT);
	forget(watched);
}

void mp_watched_disown(struct mp_watched *watched)
{
	watched->holder = NULL;
}

void mp_buffers_check(struct mp_win *win, uint32_t rank, struct mp_call *call)
{
	if (!win->watched_count)
		return;
	if (rank == MP_ANY)
		MP_LIST_EACH (link, &win->watched)
			mp_watched_check(MP_CONTAINER(link, struct mp_watched, of_window), call);
	else
		MP_LIST_EACH (link, &win->watched_by_rank[rank])
			mp_watched_check(MP_CONTAINER(link, struct mp_watched, of_rank), call);
}

void mp_buffers_forget(struct mp_win *win)
{
	MP_LIST_EACH (link, &win->watched)
		forget(MP_CONTAINER(link, struct mp_watched, of_window));
	while (!mp_list_is_empty(&spares))
		free(take_spare());
	free(win->watched_by_rank);
	mp_accesses_forget(win, NULL);
	if (win->memory)
		mp_pending_end(win->memory, 0);
}
