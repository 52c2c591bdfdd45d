// Merges the processes' events by time. An event whose cause has not been fed waits for it, and a long wait shows that
// its host's clock is behind.
#include <xxhash.h>

#include "analyze/base/progress.h"
#include "analyze/read/cursor.h"
#include "analyze/read/recording.h"

// A send is recorded after its message has left, so a preempted sender can seem this late on any clock.
enum { SKEW_NS = 50 * 1000 * 1000 };
enum { PROGRESS_EVERY = 1 << 16 };

struct clock {
	struct mp_entry entry;
	uint64_t offset;
};

struct track {
	struct mp_entry entry;
	struct mp_cursor cursor;
	const struct mp_event *next;
	struct clock *clock; // null until its host is known
	struct track *awaited;
	struct mp_chain waiters, among_waiters;
	bool is_forced;
};

struct turn {
	uint64_t time;
	struct track *track;
};

struct mp_replay {
	int spool;
	struct mp_model *model;
	struct mp_table tracks, clocks;
	MP_ARRAY(struct turn) heap;
	size_t waiting;
	struct mp_progress progress;
};

static uint64_t time_of(const struct track *track)
{
	return track->next->time + (track->clock ? track->clock->offset : 0);
}

static bool is_before(struct turn a, struct turn b)
{
	// Ties are broken by rank, so that the order does not depend on how the streams were read.
	return a.time != b.time ? a.time < b.time : a.track->entry.key[1] < b.track->entry.key[1];
}

static void schedule(struct mp_replay *replay, struct track *track)
{
	struct turn turn = {time_of(track), track};
	size_t place = replay->heap.count;
	MP_PUSH(replay->heap, turn);
	struct turn *heap = replay->heap.items;
	for (; place && is_before(turn, heap[(place - 1) / 2]); place = (place - 1) / 2)
		heap[place] = heap[(place - 1) / 2];
	heap[place] = turn;
}

static struct track *take_earliest(struct mp_replay *replay)
{
	struct turn *heap = replay->heap.items;
	struct track *earliest = heap[0].track;
	size_t count = --replay->heap.count, place = 0;
	for (size_t child; (child = 2 * place + 1) < count; place = child) {
		child += child + 1 < count && is_before(heap[child + 1], heap[child]);
		if (!is_before(heap[child], heap[count]))
			break;
		heap[place] = heap[child];
	}
	heap[place] = heap[count];
	return earliest;
}

static struct track *track_of(const struct mp_replay *replay, const struct mp_process *process)
{
	return process ? mp_table_find(&replay->tracks, process->identity.job, process->identity.rank) : NULL;
}

static void wake(struct mp_replay *replay, struct track *track)
{
	mp_chain_remove(&track->among_waiters);
	track->awaited = NULL;
	replay->waiting--;
	schedule(replay, track);
}

static void wake_waiters(struct mp_replay *replay, struct track *track)
{
	MP_ITEMS_EACH (struct track, waiter, &track->waiters, among_waiters)
		wake(replay, waiter);
}

static void wake_peer(void *owner, const struct mp_step *step)
{
	struct mp_replay *replay = owner;
	struct track *waiter = replay->waiting ? track_of(replay, step->peer) : NULL;
	if (!waiter || waiter->awaited != track_of(replay, step->process) ||
	    mp_model_awaits(replay->model, waiter->next))
		return;
	if (waiter->clock && waiter->clock != waiter->awaited->clock && time_of(waiter) + SKEW_NS < step->time)
		waiter->clock->offset += step->time - time_of(waiter);
	wake(replay, waiter);
}

// Nothing that needs causal order is reported across a gap, and the cause itself may be lost.
static void wake_everyone(void *owner, const struct mp_step *step)
{
	(void)step;
	struct mp_replay *replay = owner;
	if (replay->waiting)
		MP_TABLE_EACH (struct track, track, &replay->tracks)
			wake_waiters(replay, track);
}

static void find_clock(void *owner, const struct mp_step *step)
{
	struct mp_replay *replay = owner;
	const char *host = step->process->host;
	track_of(replay, step->process)->clock =
	        mp_table_obtain(&replay->clocks, XXH3_64bits(host, strlen(host)), 0, sizeof(struct clock));
}

// Only a damaged trace makes events wait for each other in a circle.
static void force_earliest(struct mp_replay *replay)
{
	struct track *earliest = NULL;
	MP_TABLE_EACH (struct track, track, &replay->tracks)
		if (track->awaited && (!earliest || time_of(track) < time_of(earliest)))
			earliest = track;
	earliest->is_forced = true;
	wake(replay, earliest);
}

static bool starts_waiting(struct mp_replay *replay, struct track *track)
{
	if (track->is_forced || !mp_history_is_whole(replay->model))
		return false;
	struct track *awaited = track_of(replay, mp_model_awaits(replay->model, track->next));
	if (!awaited || !awaited->next)
		return false;
	track->awaited = awaited;
	mp_chain_append(&awaited->waiters, &track->among_waiters);
	replay->waiting++;
	return true;
}

// Returns the number of events.
static uint64_t load_tracks(struct mp_replay *replay)
{
	uint64_t events = 0;
	for (struct mp_chunk chunk = {0}; mp_spool_next_chunk(replay->spool, &chunk); events += chunk.events) {
		struct track *track =
		        mp_table_obtain(&replay->tracks, chunk.identity.job, chunk.identity.rank, sizeof *track);
		MP_PUSH(track->cursor.chunks, chunk);
	}
	MP_TABLE_EACH (struct track, track, &replay->tracks) {
		mp_chain_init(&track->waiters);
		track->next = mp_cursor_start(&track->cursor, replay->spool);
		if (track->next)
			schedule(replay, track);
	}
	return events;
}

static void free_track(void *track)
{
	mp_cursor_clear(&((struct track *)track)->cursor);
	free(track);
}

struct mp_replay *mp_replay_open(const struct mp_recording *recording, struct mp_model *model, const char *task)
{
	struct mp_replay *replay = mp_allocate(sizeof *replay);
	*replay = (struct mp_replay){.spool = recording->spool, .model = model};
	mp_subscribe(model, MP_EVENT_send_posted, wake_peer, replay);
	mp_subscribe(model, MP_EVENT_recv_matched, wake_peer, replay);
	mp_subscribe(model, MP_EVENT_message_dropped, wake_peer, replay);
	mp_subscribe(model, MP_TOPIC_GAP, wake_everyone, replay);
	mp_subscribe_with_restated(model, MP_EVENT_process_started, find_clock, replay);
	replay->progress = (struct mp_progress){.task = task, .total = load_tracks(replay)};
	return replay;
}

static struct track *take_ready(struct mp_replay *replay)
{
	while (replay->heap.count || replay->waiting) {
		if (!replay->heap.count)
			force_earliest(replay);
		struct track *track = take_earliest(replay);
		if (!starts_waiting(replay, track))
			return track;
	}
	return NULL;
}

bool mp_replay_step(struct mp_replay *replay, uint64_t duration)
{
	struct mp_model *model = replay->model;
	struct track *track = take_ready(replay);
	if (!track)
		return false;
	struct mp_event event = *track->next;
	event.time = time_of(track);
	if (model->events && event.time > model->first_time && event.time - model->first_time > duration) {
		schedule(replay, track);
		return false;
	}
	mp_model_feed(model, &event);
	track->is_forced = false;
	track->next = mp_cursor_advance(&track->cursor, replay->spool);
	if (track->next)
		schedule(replay, track);
	else
		wake_waiters(replay, track);
	if (replay->progress.task && model->events % PROGRESS_EVERY == 0)
		mp_progress_show(&replay->progress, model->events);
	return true;
}

void mp_replay_close(struct mp_replay *replay)
{
	mp_progress_clear(&replay->progress);
	mp_unsubscribe(replay->model, replay);
	mp_table_clear(&replay->tracks, free_track);
	mp_table_clear(&replay->clocks, free);
	free(replay->heap.items);
	free(replay);
}

void mp_recording_replay(const struct mp_recording *recording, struct mp_model *model, uint64_t duration)
{
	struct mp_replay *replay = mp_replay_open(recording, model, "rebuilding the queues");
	while (mp_replay_step(replay, duration))
		;
	mp_replay_close(replay);
}
