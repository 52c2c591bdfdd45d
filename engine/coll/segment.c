// A segment's members go through rounds together: each fills its slot, and reads the others' once all are full. A
// member that has posted for one round has finished with the round before, so two slots each are enough, with no other
// signal.
#include "engine/coll/segment.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "engine/coll/distribute.h"
#include "engine/memory/streaming.h"
#include "engine/rails/shm_segment.h"
#include "trace/base/clock.h"

enum { SLOT_SIZE = 64 << 10, SLOT_ROOM = SLOT_SIZE - 64 };

// A small payload shares its first cache line.
struct slot {
	_Atomic uint64_t round;
	uint64_t tag, size; // of the whole call, so that ranks that disagree notice it
	uint32_t outcome;
	bool prefers_streaming; // all follow the last member's
	_Alignas(16) char payload[];
};

struct mp_segment {
	struct mp_team *team;
	char *memory;
	uint32_t size, self;
	uint32_t peers[MP_SHM_GROUP_MAX];
	uint64_t round;
	char *partial_results;
	struct mp_copy_costs costs;
	uint64_t timed_rounds, write_ns;
	bool prefers_streaming, is_timed, is_streamed; // the last two are for this round

	// The call being served.
	struct mp_watch watch;
	struct mp_schedule *schedule;
	const struct method *method;
	const char *input;
	char *output;
	size_t total, done, piece; // bytes: of the vector, of the rounds so far, and for each member in a round
};

// Up to this many bytes from all members together, each reduces the whole vector by itself, in one round.
enum { WHOLE_REDUCTION_MAX = 8 << 10 };
// Longer vectors begin on a slot's second cache line.
enum { LINE = 64, LONG_START = LINE - sizeof(struct slot), TIMED_VECTOR = 16 << 10 };

struct method {
	// Fills in this member's slot.
	void (*write)(struct mp_segment *segment, char *payload);
	// Uses the round's slots. Returns whether that was the last round.
	bool (*read)(struct mp_segment *segment);
};

static struct slot *slot_of(const struct mp_segment *segment, uint32_t member, uint64_t round)
{
	return (struct slot *)(void *)(segment->memory + (2 * member + round % 2) * (size_t)SLOT_SIZE);
}

static char *payload_of(const struct mp_segment *segment, uint32_t member)
{
	if (segment->total <= LONG_START)
		return slot_of(segment, member, segment->round)->payload;
	// Each of a pair writes over what it has just read, which is in its own cache and in no other.
	if (segment->size == 2)
		return slot_of(segment, (member + segment->round) % 2, 0)->payload + LONG_START;
	return slot_of(segment, member, segment->round)->payload + LONG_START;
}

static void copy_to_slot(const struct mp_segment *segment, char *place, const char *bytes, size_t size)
{
	(segment->is_streamed ? mp_stream_out : mp_copy_out)(place, bytes, size);
}

// The bytes of the vector from `offset` on, up to a limit.
static size_t size_at(const struct mp_segment *segment, size_t offset, size_t limit)
{
	return offset < segment->total ? MIN(segment->total - offset, limit) : 0;
}

// Combines `size` bytes of each member, along the same tree as the algorithms that send messages.
static void reduce(const struct mp_segment *segment, size_t own_offset, size_t payload_offset, size_t size)
{
	const struct mp_reduction *reduction = segment->schedule->call.reduction;
	const char *operands[MP_SHM_GROUP_MAX];
	for (uint32_t member = 0; member < segment->size; member++)
		operands[member] = member == segment->self ? segment->input + own_offset
		                                           : payload_of(segment, member) + payload_offset;
	for (uint32_t count = segment->size, pairs; count > 1; count -= pairs) {
		pairs = count - (1U << (31 - __builtin_clz(count - 1)));
		for (uint32_t i = 0; i < pairs; i++) {
			char *result = count == 2 ? segment->output + own_offset : segment->partial_results + i * size;
			reduction->kernel(result, operands[2 * i], operands[2 * i + 1], size / reduction->unit);
			operands[i] = result;
		}
		for (uint32_t i = pairs; i < count - pairs; i++)
			operands[i] = operands[i + pairs];
	}
}

static void write_whole(struct mp_segment *segment, char *payload)
{
	mp_copy_out(payload, segment->input, segment->total);
}

static bool read_whole(struct mp_segment *segment)
{
	if (segment->total)
		reduce(segment, 0, 0, segment->total);
	return true;
}

// A long vector goes in chunks, of which each member reduces one piece. A slot holds its writer's part of the
// others' pieces of this chunk, and in its own place its result from the chunk before.
static size_t chunk_size(const struct mp_segment *segment)
{
	return segment->size * segment->piece;
}

static void write_pieces(struct mp_segment *segment, char *payload)
{
	for (uint32_t member = 0; member < segment->size; member++) {
		size_t place = member * segment->piece;
		bool is_result = member == segment->self;
		if (is_result && !segment->done)
			continue;
		size_t offset = segment->done + place - (is_result ? chunk_size(segment) : 0);
		if (offset < segment->total)
			copy_to_slot(segment, payload + place, (is_result ? segment->output : segment->input) + offset,
			             size_at(segment, offset, segment->piece));
	}
}

static bool read_pieces(struct mp_segment *segment)
{
	for (uint32_t member = 0; segment->done && member < segment->size; member++) {
		size_t place = member * segment->piece, offset = segment->done + place - chunk_size(segment);
		if (member != segment->self && offset < segment->total)
			mp_copy_in(segment->output + offset, payload_of(segment, member) + place,
			           size_at(segment, offset, segment->piece));
	}
	if (segment->done >= segment->total)
		return true;

	size_t place = segment->self * segment->piece, offset = segment->done + place;
	if (offset < segment->total)
		reduce(segment, offset, place, size_at(segment, offset, segment->piece));
	segment->done += chunk_size(segment);
	return false;
}

static void write_broadcast(struct mp_segment *segment, char *payload)
{
	if (!segment->self && segment->total)
		copy_to_slot(segment, payload, segment->output + segment->done,
		             size_at(segment, segment->done, SLOT_ROOM));
}

static bool read_broadcast(struct mp_segment *segment)
{
	if (segment->self && segment->total)
		mp_copy_in(segment->output + segment->done, payload_of(segment, 0),
		           size_at(segment, segment->done, SLOT_ROOM));
	segment->done += SLOT_ROOM;
	return segment->done >= segment->total;
}

// An all-to-all's slot holds its writer's blocks in rank order.
static void write_blocks(struct mp_segment *segment, char *payload)
{
	size_t size = segment->total / segment->size;
	for (uint32_t member = 0; member < segment->size; member++) {
		struct mp_buffer block = mp_buffer_at(&segment->schedule->call.send, member);
		if (member != segment->self)
			mp_buffer_pack(&block, 0, size, payload + member * size);
	}
}

static bool read_blocks(struct mp_segment *segment)
{
	const struct mp_collective_call *call = &segment->schedule->call;
	for (uint32_t member = 0; member < segment->size; member++) {
		struct mp_buffer block = mp_buffer_at(&call->receive, member), own = mp_buffer_at(&call->send, member);
		if (member != segment->self)
			mp_buffer_unpack(&block, 0, block.size,
			                 payload_of(segment, member) + segment->self * block.size);
		else if (own.base != block.base || own.layout != block.layout)
			mp_buffer_copy(&block, &own);
	}
	return true;
}

static const struct method blocks_method = {write_blocks, read_blocks};
static const struct method whole_method = {write_whole, read_whole};
static const struct method pieces_method = {write_pieces, read_pieces};
static const struct method broadcast_method = {write_broadcast, read_broadcast};

// A member that is in another call never counts as present, so the ranks hang as they would with messages.
static bool has_all_slots(const struct mp_segment *segment)
{
	for (uint32_t member = 0; member < segment->size; member++) {
		const struct slot *slot = slot_of(segment, member, segment->round);
		// Pairs with the release in post.
		if (member != segment->self &&
		    (atomic_load_explicit(&slot->round, memory_order_acquire) != segment->round ||
		     slot->tag != mp_schedule_tag(segment->schedule)))
			return false;
	}
	return true;
}

// Returns whether the round is complete. The member that posts last is sure to find it so, and wakes the others.
static bool post(struct mp_segment *segment)
{
	struct slot *slot = slot_of(segment, segment->self, ++segment->round);
	segment->is_timed = segment->total >= TIMED_VECTOR;
	segment->is_streamed =
	        segment->is_timed && segment->prefers_streaming != mp_is_streaming_trial(++segment->timed_rounds);
	uint64_t start = segment->is_timed ? mp_now() : 0;
	segment->method->write(segment, payload_of(segment, segment->self));
	if (segment->is_streamed)
		mp_stream_end();
	segment->write_ns = segment->is_timed ? mp_now() - start : 0;
	slot->prefers_streaming = mp_prefers_streaming(&segment->costs);
	slot->tag = mp_schedule_tag(segment->schedule);
	slot->size = segment->total;
	slot->outcome = segment->schedule->collective.outcome;
	atomic_store_explicit(&slot->round, segment->round, memory_order_release);
	// The fence waits for the slot's cache line, so a member that finds the others there goes on without.
	if (!has_all_slots(segment)) {
		atomic_thread_fence(memory_order_seq_cst);
		if (!has_all_slots(segment))
			return false;
	}
	for (uint32_t member = 0; member < segment->size; member++)
		if (member != segment->self)
			mp_engine_wake_peer(segment->team->engine, segment->peers[member]);
	return true;
}

// Returns whether that was the last round.
static bool read_slots(struct mp_segment *segment)
{
	if (!segment->is_timed)
		return segment->method->read(segment);

	// A vector's last rounds have less to read.
	size_t size = size_at(segment, segment->done, SLOT_ROOM);
	uint64_t start = mp_now();
	bool is_last = segment->method->read(segment);
	if (size >= TIMED_VECTOR)
		mp_note_copy_time(&segment->costs, segment->is_streamed, size, segment->write_ns + mp_now() - start);
	segment->prefers_streaming = slot_of(segment, segment->size - 1, segment->round)->prefers_streaming;
	return is_last;
}

// Returns whether the call is complete. If sizes differ, every member sees it, so all stop together.
static bool finish_round(struct mp_segment *segment)
{
	struct mp_counters *counters = segment->team->cache->counters;
	for (uint32_t member = 0; member < segment->size; member++) {
		const struct slot *slot = slot_of(segment, member, segment->round);
		if (member == segment->self)
			continue;
		if (slot->size != segment->total) {
			mp_note_outcome(segment->schedule, MP_TRUNCATED);
			return true;
		}
		mp_note_outcome(segment->schedule, slot->outcome);
	}
	if (!read_slots(segment))
		return false;
	counters->messages++;
	counters->bytes += segment->total;
	return true;
}

// Returns whether the call is complete.
static bool take_rounds(struct mp_segment *segment)
{
	while (post(segment))
		if (finish_round(segment))
			return true;
	return false;
}

static bool has_lost_member(const struct mp_segment *segment)
{
	for (uint32_t member = 0; member < segment->size; member++)
		if (member != segment->self && mp_engine_has_lost(segment->team->engine, segment->peers[member]))
			return true;
	return false;
}

static bool poll_segment(struct mp_watch *watch)
{
	struct mp_segment *segment = MP_CONTAINER(watch, struct mp_segment, watch);
	if (has_all_slots(segment)) {
		if (!finish_round(segment) && !take_rounds(segment))
			return true;
	} else if (has_lost_member(segment)) {
		mp_note_outcome(segment->schedule, MP_PEER_LOST);
	} else {
		return false;
	}
	mp_list_remove(&watch->queue);
	mp_schedule_resume(segment->schedule);
	return true;
}

static bool serve(struct mp_schedule *schedule, const struct method *method, const void *input,
                  const struct mp_buffer *output)
{
	struct mp_segment *segment = schedule->team->cache->segment;
	MP_ASSERT(mp_list_is_empty(&segment->watch.queue));
	segment->schedule = schedule;
	segment->method = method;
	segment->input = input;
	segment->output = output->base;
	segment->total = output->size;
	segment->done = 0;
	if (take_rounds(segment))
		return true;
	segment->watch.poll = poll_segment;
	mp_watch(segment->team->engine, &segment->watch);
	return false;
}

static bool serve_allreduce(struct mp_schedule *schedule, const struct mp_step *step)
{
	struct mp_segment *segment = schedule->team->cache->segment;
	size_t total = step->buffer.size;
	if (total * segment->size <= WHOLE_REDUCTION_MAX)
		return serve(schedule, &whole_method, step->hook.argument, &step->buffer);

	size_t unit = schedule->call.reduction->unit;
	size_t share = (total / unit - 1) / segment->size + 1, room = SLOT_ROOM / segment->size / LINE * LINE / unit;
	segment->piece = MIN(share, room) * unit;
	return serve(schedule, &pieces_method, step->hook.argument, &step->buffer);
}

static bool serve_with_method(struct mp_schedule *schedule, const struct mp_step *step)
{
	return serve(schedule, step->hook.argument, NULL, &step->buffer);
}

void mp_plan_segment_alltoall(struct mp_schedule *schedule)
{
	mp_plan_hook(schedule, serve_with_method,
	             mp_bytes(NULL, mp_total_size(&schedule->call.receive, schedule->team->size)), &blocks_method);
}

void mp_plan_segment_allreduce(struct mp_schedule *schedule, struct mp_buffer input, struct mp_buffer output)
{
	mp_plan_hook(schedule, serve_allreduce, output, input.base);
}

void mp_plan_segment_broadcast(struct mp_schedule *schedule, struct mp_buffer buffer)
{
	mp_plan_hook(schedule, serve_with_method, buffer, &broadcast_method);
}

bool mp_is_one_segment_round(const struct mp_schedule *schedule)
{
	const struct mp_team *team = schedule->team;
	const struct mp_segment *segment = team->cache->segment;
	const struct mp_collective_call *call = &schedule->call;
	const struct mp_buffer *input = &call->send.first.buffer, *output = &call->receive.first.buffer;
	if (!segment || segment->size != team->size || team->remote_size || !(schedule->flags & MP_OP_BLOCKING))
		return false;
	return call->kind == MP_BARRIER ||
	       (call->kind == MP_ALLREDUCE && call->reduction->kernel && !team->cache->is_strict && !input->layout &&
	        !output->layout && output->size * segment->size <= WHOLE_REDUCTION_MAX);
}

bool mp_take_segment_round(struct mp_schedule *schedule)
{
	return serve(schedule, &whole_method, schedule->call.send.first.buffer.base,
	             &schedule->call.receive.first.buffer);
}

enum {
	DEMAND_MIN = 4,   // a team that makes fewer calls is not worth the system calls
	SEGMENTS_MAX = 16 // for each process; further teams keep to messages
};

// The group's leader creates the segment, which is kept if every member could map it.
struct setup {
	struct mp_subgroup group;
	struct mp_shm_id id;
	bool has_mapped[MP_SHM_GROUP_MAX];
};

static size_t memory_size(uint32_t members)
{
	return (size_t)members * 2 * SLOT_SIZE;
}

void mp_segment_destroy(struct mp_segment *segment)
{
	if (!segment)
		return;
	segment->team->cache->segment = NULL;
	if (segment->team->engine)
		segment->team->cache->counters->segments--;
	munmap(segment->memory, memory_size(segment->size));
	free(segment->partial_results);
	free(segment);
}

static bool map_segment(struct mp_schedule *schedule, const struct mp_step *step)
{
	struct setup *setup = step->buffer.base;
	struct mp_team *team = schedule->team;
	if (schedule->collective.outcome != MP_OK || team->cache->counters->segments >= SEGMENTS_MAX)
		return true;
	size_t size = memory_size(setup->group.size);
	char *memory = setup->group.self ? mp_shm_map(setup->id, 0, size) : mp_shm_create(&setup->id, size);
	if (!memory)
		return true;

	struct mp_segment *segment = team->cache->segment = mp_allocate(sizeof *segment);
	*segment = (struct mp_segment){team, memory, setup->group.size, setup->group.self,
	                               .partial_results = mp_allocate(SLOT_SIZE / 2)};
	for (uint32_t member = 0; member < segment->size; member++)
		segment->peers[member] = team->peer(team, false, mp_rank_in(&setup->group, member));
	mp_list_init(&segment->watch.queue);
	setup->has_mapped[segment->self] = true;
	team->cache->counters->segments++;
	return true;
}

static bool finish_setup(struct mp_schedule *schedule, const struct mp_step *step)
{
	const struct setup *setup = step->buffer.base;
	if (memchr(setup->has_mapped, false, setup->group.size)) {
		MP_LOG("a collective segment could not be mapped, so the team keeps to messages");
		mp_segment_destroy(schedule->team->cache->segment);
	}
	return true;
}

static void plan_setup(const struct mp_subgroup *group)
{
	struct mp_schedule *schedule = group->schedule;
	struct setup *setup = mp_scratch(schedule, sizeof *setup);
	struct mp_blocks votes = {.first.buffer = mp_bytes(setup->has_mapped, 1), .stride = 1};
	*setup = (struct setup){.group = *group, .id.id = -1};
	if (!group->self)
		mp_plan_hook(schedule, map_segment, mp_bytes(setup, sizeof *setup), NULL);
	mp_plan_broadcast(group, 0, mp_bytes(&setup->id, sizeof setup->id));
	if (group->self)
		mp_plan_hook(schedule, map_segment, mp_bytes(setup, sizeof *setup), NULL);
	mp_plan_allgather(group, mp_buffer_at(&votes, group->self), &votes);
	mp_plan_hook(schedule, finish_setup, mp_bytes(setup, sizeof *setup), NULL);
}

bool mp_plan_segment(const struct mp_subgroup *group)
{
	struct mp_schedule *schedule = group->schedule;
	struct mp_team_cache *cache = schedule->team->cache;
	const struct mp_collective_call *call = &schedule->call;
	if (group->size == 1 || !(schedule->flags & MP_OP_BLOCKING) || (call->reduction && !call->reduction->kernel))
		return false;
	if (++cache->segment_demand == DEMAND_MIN)
		plan_setup(group);
	return cache->segment;
}
