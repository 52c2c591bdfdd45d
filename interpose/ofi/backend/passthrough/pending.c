// The operations whose completions the program has yet to read, found again by their contexts.
#include <xxhash.h>

#include "interpose/ofi/backend/passthrough/private.h"

enum { IDLE_CONTEXTS_KEPT = 4096, FINGERPRINTED = 64, OVERLAPS_SEARCHED = 256 };

struct passthrough passthrough;
__thread unsigned passthrough_depth;

static struct op_context *contexts;
static struct mp_list all, buffers, idle, spares;
static size_t idle_count;

void pending_init(void)
{
	passthrough = (struct passthrough){.counters = mp_engine_counters(provider.runtime.engine)};
	contexts = NULL;
	idle_count = 0;
	mp_list_init(&passthrough.endpoints);
	mp_list_init(&all);
	mp_list_init(&buffers);
	mp_list_init(&idle);
	mp_list_init(&spares);
}

void note_unobserved(const char *what)
{
	if (passthrough.missed_calls)
		return;
	EMIT(traffic_unobserved, .what = what);
	passthrough.missed_calls = what;
}

uint64_t fingerprint_of(const void *bytes, size_t size)
{
	bool is_whole = size < FINGERPRINTED || provider.runtime.options.check_buffers;
	return (XXH3_64bits(bytes, is_whole ? size : FINGERPRINTED) + size) | 1;
}

struct op_context *op_context_find(void *address)
{
	struct op_context *context;
	HASH_FIND_BYHASHVALUE(hh, contexts, &address, sizeof address, hash_context(address), context);
	return context;
}

static void end_idling(struct op_context *context)
{
	idle_count -= !mp_list_is_empty(&context->among_idle);
	mp_list_remove(&context->among_idle);
}

static struct op_context *obtain_context(void *address)
{
	struct op_context *context = op_context_find(address);
	if (context) {
		end_idling(context);
		return context;
	}
	if (idle_count < IDLE_CONTEXTS_KEPT) {
		context = mp_allocate(sizeof *context);
	} else {
		context = MP_CONTAINER(idle.next, struct op_context, among_idle);
		end_idling(context);
		HASH_DEL(contexts, context);
	}
	*context = (struct op_context){.address = address};
	mp_list_init(&context->pending);
	mp_list_init(&context->among_idle);
	HASH_ADD_BYHASHVALUE(hh, contexts, address, sizeof address, hash_context(address), context);
	return context;
}

static size_t bytes_shared(const struct pending *a, const struct pending *b)
{
	return overlap_of(a->base, a->size, b->base, b->size);
}

static bool check_buffers(const struct pending *receive)
{
	MP_ITEMS_EACH (const struct pending, buffer, &buffers, of_buffers) {
		size_t shared = bytes_shared(receive, buffer);
		if (!shared)
			continue;
		EMIT(multi_recv_reused, .site = receive->site, .earlier_site = buffer->site,
		     .address = (uintptr_t)buffer->base, .shared = shared, .size = buffer->size, .used = buffer->used);
		return false;
	}
	return true;
}

// Benchmarks often give many receives one buffer. What such a receive holds is no sign of damage.
static void mark_overlaps(struct pending *receive)
{
	unsigned searched = 0;
	for (struct mp_list *link = all.previous; link != &all; link = link->previous) {
		struct pending *other = MP_CONTAINER(link, struct pending, of_all);
		if (other->flags & FI_RECV && bytes_shared(receive, other))
			receive->is_overlapped = other->is_overlapped = true;
		if (++searched == OVERLAPS_SEARCHED) {
			passthrough.has_unchecked_overlaps = true;
			return;
		}
	}
}

static struct pending *allocate(void)
{
	if (mp_list_is_empty(&spares))
		return mp_allocate(sizeof(struct pending));
	return MP_CONTAINER(mp_list_take(spares.previous), struct pending, of_all);
}

void pending_add(const struct pending *model, void *address)
{
	struct op_context *context = obtain_context(address);
	bool is_sound = !(model->flags & FI_RECV) || check_buffers(model);
	if (is_sound && address && model->id && model->endpoint->takes_contexts && !mp_list_is_empty(&context->pending))
		EMIT(context_reused, .site = model->site, .context = (uintptr_t)address,
		     .earlier_site = MP_CONTAINER(context->pending.previous, struct pending, of_context)->site);
	struct pending *pending = allocate();
	*pending = *model;
	pending->context = context;
	if (pending->flags & FI_RECV && provider.runtime.options.check_buffers)
		mark_overlaps(pending);
	mp_list_append(&context->pending, &pending->of_context);
	mp_list_append(&all, &pending->of_all);
	mp_list_init(&pending->of_buffers);
	if (is_multi_receive(pending))
		mp_list_append(&buffers, &pending->of_buffers);
}

void pending_end(struct pending *pending, const struct hooked_cq *cq)
{
	struct op_context *context = pending->context;
	context->last = (struct ended){cq, pending->base, pending->size, pending->site, 0, is_multi_receive(pending)};
	mp_list_remove(&pending->of_context);
	mp_list_remove(&pending->of_buffers);
	mp_list_remove(&pending->of_all);
	mp_list_append(&spares, &pending->of_all);
	if (!mp_list_is_empty(&context->pending))
		return;
	context->is_ambiguous = false;
	mp_list_append(&idle, &context->among_idle);
	idle_count++;
}

void pending_list(const struct hooked_cq *cq, struct mp_op_ids *ids)
{
	MP_ITEMS_EACH (const struct pending, pending, &all, of_all) {
		if (pending->id && (!pending->cq || pending->cq == cq))
			mp_op_ids_add(ids, pending->id);
	}
}

void pending_list_transmits(const struct hooked_endpoint *endpoint, struct mp_op_ids *ids)
{
	MP_ITEMS_EACH (const struct pending, pending, &all, of_all) {
		if (pending->endpoint == endpoint && !(pending->flags & FI_RECV))
			mp_op_ids_add(ids, pending->id);
	}
}

void pending_emit(const struct pending *pending, uint64_t fingerprint, uint16_t flags)
{
	uint64_t kind = pending->flags;
	if (kind & FI_RECV)
		EMIT(recv_observed, .op = pending->id, .context = context_of(pending->endpoint->receiver->number, kind),
		     .from = pending->source, .tag = pending->tag, .ignore = pending->ignore, .size = pending->size,
		     .address = (uintptr_t)pending->base, .site = pending->site,
		     .flags = flags | (is_multi_receive(pending) ? MP_OP_DIVISIBLE : 0));
	else if (kind & FI_SEND)
		EMIT(send_observed, .op = pending->id, .endpoint = pending->endpoint->number,
		     .to = pending->destination, .tag = pending->tag, .size = pending->size,
		     .address = (uintptr_t)pending->base, .fingerprint = fingerprint, .site = pending->site,
		     .flags = flags, .tagged = (kind & FI_TAGGED) != 0);
	else
		EMIT(remote_observed, .op = pending->id, .to = pending->destination, .size = pending->size,
		     .site = pending->site, .flags = flags,
		     .action = kind & FI_ATOMIC ? MP_REMOTE_ATOMIC
		               : kind & FI_READ ? MP_REMOTE_READ
		                                : MP_REMOTE_WRITE);
}

void pending_dump(void)
{
	if (passthrough.missed_calls)
		EMIT(traffic_unobserved, .what = passthrough.missed_calls);
	MP_ITEMS_EACH (const struct pending, pending, &all, of_all)
		if (pending->id)
			pending_emit(pending, 0, 0);
}

void pending_drop_all(struct hooked_endpoint *endpoint)
{
	if (endpoint->connecting_op)
		EMIT(send_completed, .op = endpoint->connecting_op, .outcome = MP_CANCELLED);
	MP_ITEMS_EACH (struct pending, pending, &all, of_all) {
		if (pending->endpoint != endpoint)
			continue;
		if (!(pending->flags & FI_RECV))
			EMIT(send_completed, .op = pending->id, .outcome = MP_CANCELLED);
		else if (pending->id)
			EMIT(recv_withdrawn, .op = pending->id, .outcome = MP_CANCELLED);
		// Its completion may be in the queue already.
		pending->context->has_untracked = true;
		pending_end(pending, NULL);
	}
}
