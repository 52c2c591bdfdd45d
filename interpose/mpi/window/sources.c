#include "interpose/mpi/window/sources.h"

#include "engine/memory.h"
#include "interpose/mpi/p2p/checksum.h"

struct source {
	struct mp_chain of_window, of_rank;
	struct mp_buffer buffer;
	uint64_t checksum, context;
	uint32_t peer, site;
	void **holder;
};

void mp_source_watch(struct mp_win *win, const struct mp_window_access *access, void **holder)
{
	// A result that is stored over its own operand is no slip of the program's.
	if (!mp_is_checksummed(access->source.size) ||
	    (access->result.size && access->result.base == access->source.base))
		return;
	if (!win->sources_by_rank) {
		win->sources_by_rank = mp_reallocate(NULL, win->window.size, sizeof *win->sources_by_rank);
		for (uint32_t rank = 0; rank < win->window.size; rank++)
			mp_chain_init(&win->sources_by_rank[rank]);
	}
	struct source *source = mp_allocate(sizeof *source);
	*source = (struct source){.buffer = access->source,
	                          .checksum = mp_buffer_checksum(&access->source),
	                          .context = win->comm->context,
	                          .peer = win->window.members[access->rank].peer,
	                          .site = access->site,
	                          .holder = holder};
	mp_layout_hold(source->buffer.layout);
	mp_chain_append(&win->sources, &source->of_window);
	mp_chain_append(&win->sources_by_rank[access->rank], &source->of_rank);
	if (holder)
		*holder = source;
}

static void forget(struct source *source)
{
	if (source->holder)
		*source->holder = NULL;
	mp_chain_remove(&source->of_window);
	mp_chain_remove(&source->of_rank);
	mp_layout_release(source->buffer.layout);
	free(source);
}

void mp_source_check(void *record, struct mp_call *call)
{
	struct source *source = record;
	if (source->checksum != mp_buffer_checksum(&source->buffer))
		MP_EMIT(mp_mpi.runtime.sink, window_source_modified, .context = source->context, .peer = source->peer,
		        .site = mp_call_site(call), .posted_site = source->site, .size = source->buffer.size);
	forget(source);
}

void mp_source_disown(void *source)
{
	((struct source *)source)->holder = NULL;
}

void mp_sources_check(struct mp_win *win, uint32_t rank, struct mp_call *call)
{
	if (mp_chain_is_empty(&win->sources))
		return;
	MP_CHAIN_EACH (link, rank == MP_ANY ? &win->sources : &win->sources_by_rank[rank])
		mp_source_check(rank == MP_ANY ? MP_CONTAINER(link, struct source, of_window)
		                               : MP_CONTAINER(link, struct source, of_rank),
		                call);
}

void mp_sources_forget_all(struct mp_win *win)
{
	MP_CHAIN_EACH (link, &win->sources)
		forget(MP_CONTAINER(link, struct source, of_window));
	free(win->sources_by_rank);
}
