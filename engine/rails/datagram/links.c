// Opening links, and taking their packets in order.
#include "engine/rails/datagram/private.h"

static struct mp_datagram_link *create_link(struct mp_datagram_rail *rail, struct mp_identity identity)
{
	struct mp_datagram_link *link = mp_link_create(&rail->base, identity, sizeof *link);
	mp_list_init(&link->backlog);
	mp_list_init(&link->backlogged);
	mp_list_init(&link->held);
	mp_list_init(&link->faulty);
	return link;
}

// Each side begins with a hello, which tells a peer of another job where to answer.
static void greet(struct mp_datagram_link *link, const uint8_t *name, size_t size)
{
	struct mp_datagram_rail *rail = rail_of(link);
	struct mp_transport *transport = rail->transport;
	link->is_known = true;
	int error = transport->ops->resolve(transport, link->base.identity, name, size, &link->peer);
	if (error)
		return mp_datagram_note_fault(link, error);
	if (rail->is_closing)
		return;
	struct mp_datagram_slot *slot = mp_datagram_take_slot(rail);
	memcpy(slot->packet + 1, transport->name, transport->name_size);
	mp_datagram_send(link, slot, MP_DATAGRAM_HELLO, transport->name_size);
}

struct mp_link *mp_datagram_connect(struct mp_rail *rail, const struct mp_address *peer)
{
	struct mp_datagram_link *link =
	        mp_link_find(rail, peer->identity) ?: create_link(as_rail(rail), peer->identity);
	if (!link->is_known)
		greet(link, peer->network, peer->network_size);
	return &link->base;
}

static void lose(struct mp_datagram_link *link, enum mp_loss loss, const char *error)
{
	struct mp_rail *rail = link->base.rail;
	bool is_news = link->is_known && !link->is_closed;
	link->is_closed = true;
	if (is_news)
		rail->client->lost(rail->client, &link->base, rail->number, loss, error);
}

static void take_hello(struct mp_datagram_link *link, const uint8_t *name, size_t size)
{
	struct mp_datagram_rail *rail = rail_of(link);
	if (link->is_known || link->is_closed)
		return;
	link->is_closed = rail->is_closing;
	greet(link, name, size);
	if (!link->is_closed)
		rail->base.client->accepted(rail->base.client, &link->base);
}

static bool take_put(struct mp_datagram_link *link, const struct mp_wire_put *put, size_t size)
{
	struct mp_datagram_rail *rail = rail_of(link);
	if (size != sizeof *put || put->key == MP_PACKET_TAG || put->size > rail->base.put_size)
		return false;
	struct mp_datagram_region *region;
	HASH_FIND(hh, rail->regions, &put->key, sizeof put->key, region);
	if (region && (put->offset > region->size || put->size > region->size - put->offset))
		return false;
	mp_datagram_move(link, true, put->key, region ? region->bytes + put->offset : NULL, put->size);
	return true;
}

// Returns false if the packet is malformed.
static bool take_packet(struct mp_datagram_link *link, const struct mp_wire_datagram *packet, size_t size)
{
	struct mp_rail *rail = link->base.rail;
	if (packet->kind == MP_DATAGRAM_HELLO) {
		take_hello(link, (const uint8_t *)(packet + 1), size);
		return true;
	}
	if (!link->is_known)
		return false;
	switch (packet->kind) {
	case MP_DATAGRAM_FRAME:
		if (!link->is_closed && !link->error)
			rail->client->received(rail->client, &link->base, packet + 1, size, rail->number);
		return true;
	case MP_DATAGRAM_PUT:
		return take_put(link, (const void *)(packet + 1), size);
	case MP_DATAGRAM_GOODBYE:
		// Where all close together, the peer still takes packets.
		link->has_peer_left = !as_rail(rail)->transport->ops->are_all_closing;
		lose(link, MP_LOSS_CLOSED, "it closed the link");
		return true;
	default:
		return false;
	}
}

static void take_held(struct mp_datagram_link *link)
{
	while (!mp_list_is_empty(&link->held) && !link->filling) {
		struct mp_datagram_slot *slot = slot_at(link->held.next);
		if (slot->packet->number != link->next_expected)
			return;
		link->next_expected++;
		mp_list_remove(&slot->place);
		if (!take_packet(link, slot->packet, slot->op.size - sizeof *slot->packet))
			lose(link, MP_LOSS_MALFORMED, "it sent a malformed packet");
		mp_datagram_release_slot(rail_of(link), slot);
	}
}

static void hold(struct mp_datagram_link *link, struct mp_datagram_slot *slot)
{
	struct mp_list *before = &link->held;
	while (before->previous != &link->held &&
	       (int32_t)(slot_at(before->previous)->packet->number - slot->packet->number) > 0)
		before = before->previous;
	mp_list_append(before, &slot->place);
}

// Null for a packet of a stranger's.
static struct mp_datagram_link *sender_of(struct mp_datagram_rail *rail, const struct mp_datagram_slot *slot)
{
	const struct mp_wire_datagram *packet = slot->packet;
	if (slot->op.error || slot->op.size < sizeof *packet || packet->version != MP_WIRE_VERSION ||
	    packet->key != (rail->config.key[0] ^ rail->config.key[1])) {
		MP_LOG("dropped a packet with another key or version, or with error %d", slot->op.error);
		return NULL;
	}
	return mp_link_find(&rail->base, packet->from) ?: create_link(rail, packet->from);
}

bool mp_datagram_deliver(struct mp_datagram_rail *rail)
{
	bool any = !mp_list_is_empty(&rail->arrived) || !mp_list_is_empty(&rail->faulty);
	// This ends, since no receive is posted meanwhile but for the puts that have been announced.
	while (!mp_list_is_empty(&rail->arrived)) {
		struct mp_datagram_slot *slot = slot_at(rail->arrived.next);
		struct mp_datagram_link *link = slot->link ?: sender_of(rail, slot);
		mp_list_remove(&slot->place);
		if (link && !slot->link)
			hold(link, slot);
		else
			mp_datagram_release_slot(rail, slot);
		if (link)
			take_held(link);
	}
	while (!mp_list_is_empty(&rail->faulty)) {
		struct mp_datagram_link *link =
		        MP_CONTAINER(mp_list_take(rail->faulty.next), struct mp_datagram_link, faulty);
		lose(link, link->next_expected ? MP_LOSS_RESET : MP_LOSS_UNREACHABLE,
		     rail->transport->ops->error_text(rail->transport, link->error));
	}
	return any;
}
