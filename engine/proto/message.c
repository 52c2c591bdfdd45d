// The bytes of an arriving message: buffered until it has a receive, then stored by offset.
#include <inttypes.h>

#include "engine/proto/frame_out.h"

// With the default credit, a peer is advanced up to 1 GiB.
enum { SPARE_MESSAGES_MAX = 1024, CREDIT_ADVANCES_MAX = 128 };

static void set_incomplete(struct mp_message *message, bool is_incomplete)
{
	if (is_incomplete && !message->is_incomplete)
		HASH_ADD(hh, message->peer->incomplete, entry.envelope.number, sizeof(uint64_t), message);
	else if (!is_incomplete && message->is_incomplete)
		HASH_DEL(message->peer->incomplete, message);
	message->is_incomplete = is_incomplete;
}

struct mp_message *mp_message_create(struct mp_engine *engine, struct mp_peer *peer, const struct mp_envelope *envelope,
                                     size_t eager)
{
	struct mp_message *message;
	if (engine->spare_count) {
		message = MP_CONTAINER(mp_list_take(engine->spare_messages.previous), struct mp_message, entry.queue);
		engine->spare_count--;
	} else {
		message = mp_allocate(sizeof *message);
		mp_list_init(&message->entry.queue);
	}
	message->entry.envelope = *envelope;
	message->peer = peer;
	message->op = NULL;
	message->eager = message->expected = eager;
	message->eager_arrived = message->arrived = message->in_order = 0;
	message->eager_data = message->registration = NULL;
	message->registered_on = NULL;
	message->outcome = MP_OK;
	message->stage = MP_MESSAGE_UNEXPECTED;
	message->is_incomplete = message->was_probed = message->was_put = message->lacks_credit = false;
	return message;
}

void mp_message_allocate_eager(struct mp_message *message)
{
	message->eager_data = message->eager <= MP_INLINE_DATA ? message->inline_data : mp_allocate(message->eager);
}

static void free_eager_data(struct mp_message *message)
{
	if (message->eager_data != message->inline_data)
		free(message->eager_data);
	message->eager_data = NULL;
}

static void deregister(struct mp_message *message)
{
	if (message->registration)
		message->registered_on->rail->ops->deregister_buffer(message->registered_on, message->registration);
	message->registration = NULL;
}

void mp_message_release(struct mp_engine *engine, struct mp_message *message)
{
	set_incomplete(message, false);
	free_eager_data(message);
	mp_list_remove(&message->entry.queue);
	if (engine->spare_count < SPARE_MESSAGES_MAX) {
		mp_list_append(&engine->spare_messages, &message->entry.queue);
		engine->spare_count++;
	} else {
		free(message);
	}
}

static void store(const struct mp_message *message, size_t offset, size_t length, const void *bytes)
{
	const struct mp_op *op = message->op;
	if (op && offset < op->buffer.size && length)
		mp_buffer_unpack(&op->buffer, offset, MIN(length, op->buffer.size - offset), bytes);
}

static void complete(struct mp_engine *engine, struct mp_message *message)
{
	struct mp_op *op = message->op;
	const struct mp_envelope *envelope = &message->entry.envelope;
	deregister(message);
	if (message->was_put) {
		struct mp_wire_header fin = {.kind = MP_FRAME_FIN, .number = envelope->number};
		mp_frame_send_control(engine, message->peer, &fin, sizeof fin);
	}
	mp_frame_return_credit(engine, message->peer, message->eager);
	if (op) {
		enum mp_outcome outcome = message->outcome;
		if (outcome == MP_PEER_LOST)
			MP_EMIT(engine->config.sink, transfer_progress, .op = op->id, .moved = message->arrived);
		else if (outcome == MP_OK && envelope->size > op->buffer.size)
			outcome = MP_TRUNCATED;
		MP_EMIT(engine->config.sink, recv_completed, .op = op->id,
		        .length = MIN(message->arrived, op->buffer.size), .outcome = outcome);
		mp_op_finish(engine, op, outcome);
	}
	mp_message_release(engine, message);
}

// Stores buffered data and completes the message, as far as it can. The message may be freed.
static void advance(struct mp_engine *engine, struct mp_message *message)
{
	bool has_all = message->arrived == message->expected;
	if (message->stage != MP_MESSAGE_MATCHED) {
		set_incomplete(message, !has_all || message->entry.envelope.flags & MP_OP_RENDEZVOUS);
		return;
	}
	if (message->eager_data && message->eager_arrived == message->eager) {
		store(message, 0, message->eager, message->eager_data);
		free_eager_data(message);
	}
	if (!has_all && !message->peer->link)
		message->outcome = MP_PEER_LOST;
	if (has_all || !message->peer->link)
		complete(engine, message);
	else
		set_incomplete(message, true);
}

static void send_cts(struct mp_engine *engine, struct mp_message *message, uint8_t bits)
{
	const struct mp_op *op = message->op;
	struct mp_link *link = message->peer->link;
	size_t wanted = op ? MIN(message->entry.envelope.size, op->buffer.size) : 0;
	struct mp_rkey rkey = {0};
	if (wanted > message->eager) {
		message->expected = wanted;
		if (link && link->rail->ops->register_buffer && !op->buffer.layout && !engine->config.checksums) {
			message->registration = link->rail->ops->register_buffer(link, op->buffer.base, wanted, &rkey);
			message->registered_on = message->registration ? link : NULL;
		}
	}
	struct mp_wire_cts frame = {{.kind = MP_FRAME_CTS,
	                             .bits = bits | (message->registration ? MP_FRAME_HAS_RKEY : 0),
	                             .number = message->entry.envelope.number},
	                            wanted,
	                            rkey.key,
	                            rkey.address};
	mp_frame_send_control(engine, message->peer, &frame, sizeof frame);
}

void mp_message_assign(struct mp_engine *engine, struct mp_message *message, struct mp_op *op, uint8_t cts_bits)
{
	MP_ASSERT(message->stage != MP_MESSAGE_MATCHED);
	message->op = op;
	message->stage = MP_MESSAGE_MATCHED;
	mp_list_append(&engine->receiving, &message->entry.queue);
	if (message->entry.envelope.flags & MP_OP_RENDEZVOUS)
		send_cts(engine, message, cts_bits);
}

void mp_message_take(struct mp_engine *engine, struct mp_message *message, struct mp_op *op, uint8_t cts_bits)
{
	mp_message_assign(engine, message, op, cts_bits);
	advance(engine, message);
}

static void emit_fragment(struct mp_engine *engine, const struct mp_message *message, size_t offset,
                          const struct mp_payload *payload)
{
	uint64_t number = message->entry.envelope.number;
	uint32_t peer = message->peer->number, length = (uint32_t)payload->length;
	if (payload->is_corrupt)
		MP_EMIT(engine->config.sink, fragment_corrupt, peer, number, offset, length, payload->rail);
	else if (length && (engine->config.trace_fragments || offset != message->in_order))
		MP_EMIT(engine->config.sink, fragment_arrived, peer, number, offset, length, payload->rail);
}

bool mp_message_fill(struct mp_engine *engine, struct mp_message *message, size_t offset,
                     const struct mp_payload *payload)
{
	size_t length = payload->length;
	bool is_eager = offset < message->eager;
	size_t end = is_eager ? message->eager : message->expected;
	size_t missing = is_eager ? message->eager - message->eager_arrived
	                          : message->expected - message->eager - (message->arrived - message->eager_arrived);
	if (offset > end || length > end - offset || length > missing ||
	    (!payload->bytes && (is_eager || !message->registered_on)))
		return false;

	emit_fragment(engine, message, offset, payload);
	if (payload->is_corrupt)
		message->outcome = MP_CORRUPT;
	if (!payload->bytes)
		message->was_put = true;
	else if (is_eager && message->eager_data)
		mp_copy_in(message->eager_data + offset, payload->bytes, length);
	else
		store(message, offset, length, payload->bytes);
	message->in_order = offset + length;
	message->arrived += length;
	message->eager_arrived += is_eager ? length : 0;
	advance(engine, message);
	return true;
}

bool mp_message_detach(struct mp_engine *engine, struct mp_op *op)
{
	MP_ITEMS_EACH (struct mp_message, message, &engine->receiving, entry.queue) {
		if (message->op == op) {
			MP_EMIT(engine->config.sink, recv_completed, .op = op->id, .outcome = MP_CANCELLED);
			deregister(message);
			message->op = NULL;
			return true;
		}
	}
	return false;
}

void mp_message_note_no_credit(struct mp_engine *engine, struct mp_peer *peer, uint64_t number)
{
	struct mp_message *message = mp_message_find(peer, number);
	if (message && !message->expected && message->entry.envelope.size <= engine->config.credit)
		message->lacks_credit = engine->has_starved_peer = true;
}

// Turns a rendezvous that lacked credit back into an eager message.
static void buffer_unexpected(struct mp_engine *engine, struct mp_message *message)
{
	struct mp_envelope *envelope = &message->entry.envelope;
	struct mp_wire_cts frame = {{MP_FRAME_CTS, MP_FRAME_NO_CREDIT, .number = envelope->number},
	                            .wanted = envelope->size};
	envelope->flags &= ~MP_OP_RENDEZVOUS;
	message->lacks_credit = false;
	message->eager = message->expected = envelope->size;
	mp_message_allocate_eager(message);
	mp_frame_send_control(engine, message->peer, &frame, sizeof frame);
	advance(engine, message);
}

// Credit slows a sender to the pace of a receiver that computes or consumes. A program that instead waits in the
// library for something else may depend on buffering, which stock libraries do not limit, so its peers get more.
void mp_message_advance_credit(struct mp_engine *engine)
{
	engine->has_starved_peer = false;
	MP_ITEMS_EACH (struct mp_peer, peer, &engine->known_peers, known) {
		int64_t credit = (int64_t)engine->config.credit, buffered = 0;
		if (!peer->link || !peer->incomplete)
			continue;
		bool must_wait =
		        peer->credit_owed != peer->owed_at_tick || -peer->credit_owed / CREDIT_ADVANCES_MAX >= credit;
		struct mp_message *message, *next;
		HASH_ITER (hh, peer->incomplete, message, next) {
			if (!message->lacks_credit || message->stage == MP_MESSAGE_MATCHED)
				continue;
			engine->has_starved_peer |= must_wait;
			if (must_wait)
				break;
			buffered += (int64_t)message->entry.envelope.size + MP_MESSAGE_COST;
			buffer_unexpected(engine, message);
		}
		if (buffered) {
			int64_t more = buffered + MAX(-peer->credit_owed, credit);
			MP_LOG("peer %u is advanced %" PRId64 " bytes of credit", peer->number, more);
			peer->credit_owed -= more;
			mp_frame_send_control(engine, peer, &(struct mp_wire_header){MP_FRAME_CREDIT, .number = more},
			                      sizeof(struct mp_wire_header));
		}
		peer->owed_at_tick = peer->credit_owed;
	}
}

void mp_message_lose_peer(struct mp_engine *engine, struct mp_peer *peer)
{
	struct mp_message *message, *next;
	HASH_ITER (hh, peer->incomplete, message, next)
		advance(engine, message);
}

static void destroy_list(struct mp_list *list)
{
	MP_ITEMS_EACH (struct mp_message, message, list, entry.queue) {
		deregister(message);
		set_incomplete(message, false);
		free_eager_data(message);
		free(message);
	}
}

void mp_message_destroy_all(struct mp_engine *engine)
{
	for (unsigned plane = 0; plane < MP_PLANES; plane++)
		destroy_list(&engine->matchers[plane].unexpected);
	destroy_list(&engine->claimed);
	destroy_list(&engine->receiving);
	destroy_list(&engine->spare_messages);
}
