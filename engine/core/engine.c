// Creating an engine, the rails' callbacks, and progress.
#include "engine/core/engine.h"

#include <stdatomic.h>

#include "engine/proto/frame_out.h"

// Room for about 30,000 small messages from each peer.
enum { DEFAULT_CREDIT = 8 << 20 };

static struct mp_engine *engine_of(struct mp_rail_client *client)
{
	return MP_CONTAINER(client, struct mp_engine, client);
}

static void on_accepted(struct mp_rail_client *client, struct mp_link *link)
{
	mp_peer_accept(engine_of(client), link);
}

static void on_received(struct mp_rail_client *client, struct mp_link *link, const void *frame, size_t size,
                        unsigned rail)
{
	mp_frame_receive(engine_of(client), link->client_data, frame, size, rail);
}

static void on_degraded(struct mp_rail_client *client, struct mp_link *link, unsigned rail, enum mp_loss loss,
                        const char *error)
{
	struct mp_engine *engine = engine_of(client);
	struct mp_peer *peer = link->client_data;
	if (!peer)
		return;
	MP_LOG("rail %u to peer %u is degraded: %s", rail, peer->number, error);
	if (!link->cannot_send)
		MP_EMIT(engine->config.sink, rail_failed, .peer = peer->number, .rail = (uint8_t)rail, .loss = loss,
		        .error = error);
	else if (link == peer->link && !mp_peer_reroute(engine, peer))
		mp_peer_lose(engine, peer, rail, loss, error);
}

static void on_lost(struct mp_rail_client *client, struct mp_link *link, unsigned rail, enum mp_loss loss,
                    const char *error)
{
	struct mp_peer *peer = link->client_data;
	if (!peer)
		return;
	bool has_ended =
	        loss == MP_LOSS_CLOSED || loss == MP_LOSS_DIED || (loss == MP_LOSS_UNREACHABLE && link != peer->link);
	if (has_ended && peer->link && peer->other_link) {
		// The peer's last frames may still be on the other link, whose end will follow.
		peer->link = link == peer->link ? peer->other_link : peer->link;
		peer->other_link = NULL;
	} else {
		mp_peer_lose(engine_of(client), peer, rail, loss, error);
	}
}

struct mp_engine *mp_engine_create(const struct mp_engine_config *config)
{
	struct mp_engine *engine = mp_allocate_zeroed(1, sizeof *engine);
	engine->config = *config;
	if (!config->credit) {
		size_t eager_limit =
		        config->eager_limit == MP_RAIL_DEFAULT ? 0 : MIN(config->eager_limit, INT64_MAX / 8);
		engine->config.credit = DEFAULT_CREDIT + 4 * eager_limit;
	}
	engine->client = (struct mp_rail_client){on_accepted, on_received, on_degraded, on_lost};
	engine->peer_count = engine->peer_capacity = config->job_size;
	engine->peers = mp_allocate_zeroed(config->job_size, sizeof *engine->peers);
	engine->random = config->chaos_seed + config->identity.rank;
	struct mp_list *lists[] = {&engine->known_peers, &engine->backlogged_peers, &engine->finished,
	                           &engine->tasks,       &engine->watches,          &engine->claimed,
	                           &engine->receiving,   &engine->spare_messages};
	for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
		mp_list_init(lists[i]);
	for (unsigned plane = 0; plane < MP_PLANES; plane++)
		mp_matcher_init(&engine->matchers[plane]);
	return engine;
}

static void destroy_rails(struct mp_engine *engine)
{
	for (unsigned i = 0; i < engine->rail_count; i++)
		engine->rails[i]->ops->destroy(engine->rails[i]);
	engine->rail_count = 0;
	engine->armed_doorbell = NULL;
}

void mp_engine_close_rails(struct mp_engine *engine)
{
	engine->config.on_peer_lost = NULL;
	MP_ITEMS_EACH (struct mp_peer, peer, &engine->known_peers, known)
		mp_peer_lose(engine, peer, peer->rail, MP_LOSS_CLOSED, "");
	destroy_rails(engine);
}

static void destroy_peer(struct mp_peer *peer)
{
	struct mp_transfer *transfer, *next;
	HASH_ITER (hh, peer->transfers, transfer, next) {
		HASH_DEL(peer->transfers, transfer);
		if (transfer->owns_op)
			free(transfer->op);
		free(transfer);
	}
	mp_frame_free_control(peer);
	mp_frame_free_early(peer);
	free(peer->lost_error);
	free(peer->address);
	free(peer);
}

void mp_engine_destroy(struct mp_engine *engine)
{
	mp_message_destroy_all(engine);
	destroy_rails(engine);
	HASH_CLEAR(hh, engine->foreign_peers);
	MP_LIST_EACH (link, &engine->known_peers)
		destroy_peer(MP_CONTAINER(link, struct mp_peer, known));
	for (unsigned plane = 0; plane < MP_PLANES; plane++)
		mp_matcher_destroy(&engine->matchers[plane]);
	free(engine->peers);
	free(engine);
}

void mp_engine_add_rail(struct mp_engine *engine, struct mp_rail *rail)
{
	MP_ASSERT(engine->rail_count < MP_RAILS_MAX);
	rail->client = &engine->client;
	engine->rails[engine->rail_count++] = rail;
}

void mp_engine_address(struct mp_engine *engine, struct mp_address *address)
{
	memset(address, 0, sizeof *address);
	address->identity = engine->config.identity;
	for (unsigned i = 0; i < engine->rail_count; i++)
		engine->rails[i]->ops->describe(engine->rails[i], address);
}

void mp_cancel(struct mp_engine *engine, struct mp_op *op)
{
	if (op->transfer)
		mp_send_cancel(engine, op->transfer);
	else if (op->posting)
		mp_receive_withdraw(engine, op, MP_CANCELLED);
}

void mp_abandon(struct mp_engine *engine, struct mp_op *op)
{
	if (op->is_complete)
		return;
	op->on_complete = NULL;
	struct mp_transfer *transfer = op->transfer;
	if (transfer) {
		mp_send_from_copy(transfer);
		mp_send_cancel(engine, transfer);
	} else if (op->posting) {
		mp_receive_withdraw(engine, op, MP_CANCELLED);
		return;
	} else if (!mp_message_detach(engine, op)) {
		mp_list_remove(&op->queue); // it was only waiting for its callback
	}
	mp_op_finish(engine, op, MP_CANCELLED);
}

void mp_watch(struct mp_engine *engine, struct mp_watch *watch)
{
	mp_list_append(&engine->watches, &watch->queue);
}

static bool poll_watches(struct mp_engine *engine)
{
	bool moved = false;
	MP_ITEMS_EACH (struct mp_watch, watch, &engine->watches, queue)
		moved |= watch->poll(watch);
	return moved;
}

bool mp_progress_in_background(struct mp_engine *engine)
{
	bool moved = poll_watches(engine);
	for (unsigned i = 0; i < engine->rail_count; i++)
		moved |= engine->rails[i]->ops->poll(engine->rails[i]);
	if (engine->needs_rematch)
		moved |= mp_receive_rematch(engine);
	MP_LIST_EACH (link, &engine->backlogged_peers)
		moved |= mp_send_flush(engine, MP_CONTAINER(link, struct mp_peer, backlogged));
	for (; !mp_list_is_empty(&engine->finished); moved = true) {
		struct mp_op *op = MP_CONTAINER(mp_list_take(engine->finished.next), struct mp_op, queue);
		op->is_complete = true;
		if (op->on_complete)
			op->on_complete(op);
	}
	return moved;
}

bool mp_progress(struct mp_engine *engine)
{
	bool moved = mp_progress_in_background(engine);
	engine->was_polled = true;
	if (!engine->task_count)
		return moved;
	// A task that defers itself again runs in the next call. A task may release the caller's lock.
	for (size_t turns = engine->task_count; turns && engine->task_count; turns--) {
		struct mp_task *task = MP_CONTAINER(mp_list_take(engine->tasks.next), struct mp_task, queue);
		engine->task_count--;
		task->run(task);
		mp_engine_wake(engine);
	}
	return true;
}

void mp_defer(struct mp_engine *engine, struct mp_task *task)
{
	mp_list_append(&engine->tasks, &task->queue);
	engine->task_count++;
	mp_engine_wake(engine);
}

void mp_engine_tick(struct mp_engine *engine, uint64_t now_ns)
{
	for (unsigned i = 0; i < engine->rail_count; i++)
		if (engine->rails[i]->ops->tick)
			engine->rails[i]->ops->tick(engine->rails[i], now_ns);
	if (engine->has_starved_peer && engine->was_polled)
		mp_message_advance_credit(engine);
	engine->was_polled = false;
}

bool mp_engine_arm(struct mp_engine *engine, struct mp_wakeup *wakeup)
{
	for (unsigned i = 0; i < engine->rail_count; i++)
		if (engine->rails[i]->ops->arm && !engine->rails[i]->ops->arm(engine->rails[i], wakeup))
			return false;
	if (!wakeup->futex && !wakeup->descriptor_count) {
		wakeup->futex = &engine->own_doorbell;
		atomic_store(wakeup->futex, wakeup->futex_value = 1);
	}
	engine->armed_doorbell = wakeup->futex;
	return !poll_watches(engine) && mp_list_is_empty(&engine->finished);
}

bool mp_engine_is_flushed(struct mp_engine *engine)
{
	for (unsigned i = 0; i < engine->rail_count; i++)
		if (engine->rails[i]->ops->is_flushing && engine->rails[i]->ops->is_flushing(engine->rails[i]))
			return false;
	return !mp_engine_has_backlog(engine);
}

bool mp_engine_has_backlog(const struct mp_engine *engine)
{
	return !mp_list_is_empty(&engine->backlogged_peers);
}

struct mp_counters *mp_engine_counters(struct mp_engine *engine)
{
	return &engine->counters;
}

const struct mp_engine_config *mp_engine_config(const struct mp_engine *engine)
{
	return &engine->config;
}

void mp_engine_dump_state(struct mp_engine *engine)
{
	MP_ITEMS_EACH (const struct mp_peer, peer, &engine->known_peers, known) {
		mp_peer_dump_state(engine, peer);
		mp_send_dump_state(engine, peer);
	}
	mp_receive_dump_state(engine);
}
