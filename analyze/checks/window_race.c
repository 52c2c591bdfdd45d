// window-race: two operations access the same bytes, one writes, and neither order nor atomicity protects them. One of
// them may be the target's own load or store.
//
// Each pair of origin and target has a span map for each access mode. Its operations complete in order, so only the
// newest on a byte can matter. A new operation searches only the maps that lie in its range and whose mode conflicts
// with its own.
#include "analyze/checks/check.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/param.h>
#include <xxhash.h>

#include "analyze/checks/buffers/access.h"
#include "analyze/passes/bytes/footprint.h"
#include "analyze/passes/bytes/intervals.h"
#include "analyze/passes/bytes/span_map.h"
#include "analyze/passes/order.h"
#include "analyze/passes/windows/windows.h"

// Pieces of scattered datatypes that are looked at: this many to begin with, and this many more for each operation.
enum { FIRST_EFFORT = 1 << 23, EFFORT_PER_OPERATION = 64, ANY_PHASE = UINT8_MAX };
enum { ACCESSES_WITH_SOURCES = 1 << 16 };

// A load or a store has the side LOCAL, and belongs to the pair of its process with itself.
enum side { TARGET, SOURCE, RESULT, LOCAL };

struct access_mode {
	uint64_t element; // of an atomic operation: a hash of its basic type's name, or 0 if that is not known
	uint8_t phase;    // and where its elements begin, modulo their size
	bool writes, is_atomic;
};

// The call that completes some of a pair's operations.
struct completion {
	uint64_t references;
	mp_clock_epoch epoch; // 0 until it has come
};

// One side of an operation.
struct access {
	struct mp_span_value value;
	struct completion *completion;
	struct mp_source_site *site;
	// Of a write under a lock: when the origin made it, and from when the target could see it. Otherwise 0.
	mp_clock_epoch made, visible;
	uint8_t action, side;
	uint8_t width; // of a vector load
	bool is_passive;
};

// The ranges of one mode in one process's memory.
struct mode_index {
	struct access_mode mode;
	struct mp_interval *ranges;
	struct mode_index *next;
};

// One pair's accesses in one mode, within `hull`.
struct range {
	struct mp_interval hull;
	struct mp_span_map map;
	struct mode_index *index;
	const struct mp_rma_pair *pair;
	enum side side;
	struct range *next;
};

struct history {
	struct range *ranges;
	struct completion *at_origin, *at_target;
};

// Ways in which the program might have ordered two operations unseen.
enum unseen_order {
	SHARED_FLAG = 1, // a plain store in a shared window, made after the first was complete
	POLLED = 2,      // the second waited until the first was seen to have arrived
	FETCHED = 4,     // likewise, and an atomic operation had fetched something by then
	IN_MEMORY = 8,   // one is a load or a store, and the program passes flags through windows under locks
	UNUSED = 16,     // one is a vector load, which may have no use for the bytes that they share
};

struct race {
	struct mp_finding *finding;
	unsigned unseen_orders; // those that every occurrence has
};

struct races {
	struct mp_analysis *analysis;
	struct mp_happens_before *order;
	const struct mp_shapes *shapes;
	size_t of_process, of_pair;
	uint64_t accesses, effort;
	unsigned unseen_orders; // those for which the program has the means
	bool has_run_out, has_fetched;
	mp_span_list spans[LOCAL + 1]; // by side
	MP_ARRAY(struct race) found;
};

// A side of the operation that is being checked.
struct query {
	struct races *races;
	const struct mp_rma_pair *pair;
	const struct mp_model_step *step;
	enum side side;
	enum mp_window_action action; // a put for a store, and a get for a load
	uint8_t width;
	bool is_passive;
	struct access_mode mode;
	const struct mp_process *owner; // of the memory
	struct mp_span span;
	struct range *found_in;
	const struct access *found;
};

static void drop_completion(struct completion **completion)
{
	if (*completion && !--(*completion)->references)
		free(*completion);
	*completion = NULL;
}

static void complete_at(struct completion **completion, mp_clock_epoch epoch)
{
	if (*completion)
		(*completion)->epoch = epoch;
	drop_completion(completion);
}

static void release_access(struct mp_span_value *value)
{
	drop_completion(&((struct access *)value)->completion);
	free(value);
}

static bool conflict(struct access_mode a, struct access_mode b)
{
	if (!a.writes && !b.writes)
		return false;
	if (!a.is_atomic || !b.is_atomic)
		return true;
	bool is_misaligned = a.phase != b.phase && a.phase != ANY_PHASE && b.phase != ANY_PHASE;
	return a.element && b.element && (a.element != b.element || is_misaligned);
}

static bool is_ordered(const struct query *query, const struct range *range, const struct access *access)
{
	const struct mp_process *earlier = range->pair->origin->process, *later = query->pair->origin->process;
	const struct mp_happens_before *order = query->races->order;
	if (earlier == later)
		return access->completion->epoch || (query->mode.is_atomic && range->index->mode.is_atomic);
	return (access->completion->epoch ?: UINT64_MAX) <=
	       mp_order_horizon(order, mp_order_clock_of(order, later), earlier);
}

static bool search_range(void *owner, struct mp_interval *hull)
{
	struct query *query = owner;
	query->found_in = (struct range *)hull;
	// That is buffer-accessed.
	if (query->side == LOCAL && query->found_in->side == RESULT)
		return false;
	// That is buffer-modified.
	if (query->side == LOCAL && query->found_in->side == SOURCE)
		return false;
	const struct access *newest = (const struct access *)query->found_in->map.newest;
	if (!newest || is_ordered(query, query->found_in, newest))
		return false;
	query->found = (const struct access *)mp_span_map_newest(&query->found_in->map, query->span);
	return query->found && !is_ordered(query, query->found_in, query->found);
}

static struct mode_index **indexes_of(const struct races *races, const struct mp_process *process)
{
	return mp_extra(process, races->of_process);
}

static bool find_conflict(struct query *query)
{
	for (struct mode_index *index = *indexes_of(query->races, query->owner); index; index = index->next) {
		if (!index->ranges || !conflict(index->mode, query->mode))
			continue;
		MP_EACH (span, query->races->spans[query->side]) {
			query->span = *span;
			if (mp_intervals_search(index->ranges, *span, search_range, query))
				return true;
		}
	}
	return false;
}

static const char *verb_of(enum side side, enum mp_window_action action)
{
	static const char *const at_target[] = {[MP_WINDOW_PUT] = "writes",
	                                        [MP_WINDOW_GET] = "reads",
	                                        [MP_WINDOW_UPDATE] = "updates",
	                                        [MP_WINDOW_FETCH] = "reads",
	                                        [MP_WINDOW_EXCHANGE] = "updates"};
	return side == SOURCE ? "takes its data from" : side == RESULT ? "stores its result in" : at_target[action];
}

static uint64_t count_shared(const struct query *query, struct mp_span *hull)
{
	uint64_t count = 0;
	*hull = (struct mp_span){INT64_MAX, INT64_MIN};
	MP_EACH (span, query->races->spans[query->side])
		count += mp_span_map_count(&query->found_in->map, *span, &query->found->value, hull);
	return count;
}

static bool has_local(const struct query *query)
{
	return query->side == LOCAL || query->found->side == LOCAL;
}

// Without the article that a load or a store has.
static const char *noun_of(const struct mp_source_site *site, enum side side, enum mp_window_action action)
{
	return side != LOCAL ? mp_site_call(site) : action == MP_WINDOW_PUT ? "store" : "load";
}

static char *bytes_text(const struct query *query)
{
	struct mp_span hull;
	uint64_t count = count_shared(query, &hull);
	const struct mp_window_part *part = query->side == TARGET          ? query->pair->target
	                                    : query->found->side == TARGET ? query->found_in->pair->target
	                                                                   : NULL;
	char *text = mp_format("%" PRIu64 " byte%s", count, mp_plural(count));
	if (!part || part->flavor == MP_WINDOW_DYNAMIC) {
		mp_append(&text, " %s 0x%" PRIx64 " in rank %u's memory",
		          count == (uint64_t)(hull.high - hull.low) ? "at" : "from", hull.low, mp_rank(query->owner));
		return text;
	}
	MP_SCOPED char *window = mp_window_text(part->comm);
	mp_append(&text, " (%s %" PRId64 " to %" PRId64 ") of rank %u's part of %s",
	          count == (uint64_t)(hull.high - hull.low) ? "offsets" : "among offsets",
	          hull.low - (int64_t)part->base, hull.high - 1 - (int64_t)part->base, mp_rank(query->owner), window);
	return text;
}

static const char *advice_for(const struct query *query)
{
	if (has_local(query))
		return "Separate the load or store from the operation by a fence, by the end of an exposure epoch, or "
		       "by "
		       "an exclusive lock on the rank's own window. Under shared locks, flush the operation and then "
		       "tell the rank.";
	if (query->mode.is_atomic && query->found_in->index->mode.is_atomic)
		return "Atomic operations protect each other only if they use the same basic datatype on the same "
		       "elements.";
	if (query->side != TARGET && query->found->side != TARGET)
		return "Give each operation its own buffer, or complete the first with a flush, a wait or the end of "
		       "its "
		       "epoch before the second begins.";
	if (query->found_in->pair->origin->process == query->step->process)
		return "One process's operations are not ordered within an epoch. Put a flush or a fence between them, "
		       "or "
		       "use MPI_Accumulate with MPI_REPLACE and MPI_Get_accumulate with MPI_NO_OP, which are.";
	return "Make the bytes disjoint, separate the operations by a fence or an exclusive lock, or make both atomic "
	       "with MPI_Accumulate and its kin. Under shared locks, flush the first before telling the other rank to "
	       "go on.";
}

static void describe(struct mp_finding *finding, const struct query *query)
{
	const struct access *first = query->found;
	const struct mp_process *earlier = query->found_in->pair->origin->process, *later = query->step->process;
	MP_SCOPED char *bytes = bytes_text(query);
	const char *first_noun = noun_of(first->site, first->side, first->action);
	const char *second_noun = noun_of(query->step->site, query->side, query->action);
	if (earlier == later)
		mp_finding_say(finding,
		               "rank %u's %s and %s touch the same bytes, and nothing completes the first in between",
		               mp_rank(later), first_noun, second_noun);
	else
		mp_finding_say(finding, "rank %u's %s and rank %u's %s touch the same bytes, and nothing orders them",
		               mp_rank(earlier), first_noun, mp_rank(later), second_noun);
	mp_finding_detail(finding, "They have in common %s.", bytes);
	mp_finding_advise(finding, "%s", advice_for(query));
}

static void locate(struct mp_finding *finding, const struct mp_process *process, struct mp_source_site *site,
                   enum side side, enum mp_window_action action)
{
	mp_finding_caption(finding, process, site, MP_ROLE_RACING, "%s %s them",
	                   side == LOCAL ? "the program" : mp_site_call(site), verb_of(side, action));
}

static unsigned unseen_orders_of(const struct query *query)
{
	const struct access *first = query->found;
	const struct mp_happens_before *order = query->races->order;
	const struct mp_process *earlier = query->found_in->pair->origin->process;
	struct mp_vector_clock past = mp_order_clock_of(order, query->step->process);
	// If the first operation's origin told the second instead, it should have flushed before doing so.
	bool may_have_seen = first->visible && mp_order_precedes(order, first->visible, past) &&
	                     mp_order_horizon(order, past, earlier) <= first->made;
	struct mp_span hull;
	uint8_t width = first->width ?: query->width;
	bool is_vector_partial = width && count_shared(query, &hull) < width;
	if (has_local(query))
		return (first->is_passive || query->is_passive ? IN_MEMORY : 0) | (is_vector_partial ? UNUSED : 0);
	return (first->completion->epoch && (first->is_passive || query->pair->lock) ? SHARED_FLAG : 0) |
	       (may_have_seen ? POLLED : 0) | (may_have_seen && query->races->has_fetched ? FETCHED : 0);
}

static void note_occurrence(struct races *races, struct mp_finding *finding, const struct query *query)
{
	const struct access *first = query->found;
	if (finding->count == 1)
		MP_PUSH(races->found, (struct race){.finding = finding, .unseen_orders = UINT_MAX});
	struct race *race = races->found.items;
	while (race->finding != finding)
		race++;
	race->unseen_orders &= unseen_orders_of(query);
	if (first->side == SOURCE || first->side == RESULT)
		finding->buffers[0] = first->site;
	if (query->side == SOURCE || query->side == RESULT)
		finding->buffers[1] = query->step->site;
}

static void report(const struct query *query)
{
	const struct access *first = query->found;
	const struct mp_model_step *step = query->step;
	enum mp_window_action action = query->action;
	// Programs often fetch into one variable that they never read.
	bool is_discarded = first->side == RESULT && query->side == RESULT && first->action != MP_WINDOW_GET &&
	                    action != MP_WINDOW_GET;
	// The unified memory model lets a process read what an operation under a lock is writing.
	bool is_legal = (query->side == LOCAL && action == MP_WINDOW_GET && first->is_passive) ||
	                (first->side == LOCAL && first->action == MP_WINDOW_GET && query->is_passive);
	// Whichever came first, it is the same fault.
	bool is_swapped = mp_site_line(first->site) > mp_site_line(step->site);
	struct mp_fault fault = {MP_KIND_WINDOW_RACE,
	                         MP_NO_CAUSE,
	                         is_discarded || is_legal ? MP_WARNING : MP_ERROR,
	                         {is_swapped ? step->site : first->site, is_swapped ? first->site : step->site}};
	struct mp_finding *finding = mp_find(&query->races->analysis->findings, step->process, &fault);
	locate(finding, query->found_in->pair->origin->process, first->site, first->side, first->action);
	locate(finding, step->process, step->site, query->side, action);
	note_occurrence(query->races, finding, query);
	if (finding->count == 1)
		describe(finding, query);
}

static bool is_same_mode(struct access_mode a, struct access_mode b)
{
	return a.element == b.element && a.phase == b.phase && a.writes == b.writes && a.is_atomic == b.is_atomic;
}

static struct mode_index *index_for(const struct query *query)
{
	struct mode_index **index = indexes_of(query->races, query->owner);
	while (*index && !is_same_mode((*index)->mode, query->mode))
		index = &(*index)->next;
	if (!*index) {
		*index = mp_allocate(sizeof **index);
		**index = (struct mode_index){.mode = query->mode};
	}
	return *index;
}

// Widens the range's hull over the span.
static struct range *range_for(const struct query *query, struct history *history, struct mp_span span)
{
	struct range *range = history->ranges;
	while (range && (range->side != query->side || !is_same_mode(range->index->mode, query->mode)))
		range = range->next;
	if (range) {
		struct mp_span hull = range->hull.span;
		if (hull.low <= span.low && hull.high >= span.high)
			return range;
		mp_intervals_remove(&range->index->ranges, &range->hull);
		span = (struct mp_span){hull.low < span.low ? hull.low : span.low,
		                        hull.high > span.high ? hull.high : span.high};
	} else {
		range = mp_allocate(sizeof *range);
		*range = (struct range){
		        .index = index_for(query), .pair = query->pair, .side = query->side, .next = history->ranges};
		history->ranges = range;
	}
	range->hull.span = span;
	mp_intervals_add(&range->index->ranges, &range->hull);
	return range;
}

static struct mp_span hull_of(const mp_span_list *spans)
{
	struct mp_span hull = spans->items[0];
	MP_EACH (span, *spans)
		hull.high = MAX(hull.high, span->high);
	return hull;
}

static void remember(const struct query *query)
{
	struct races *races = query->races;
	struct history *history = mp_extra(query->pair, races->of_pair);
	enum mp_window_action action = query->action;
	// An operation whose result has come has been done at the target.
	struct completion *own = NULL, **completion = query->side == LOCAL ? &own
	                                              : query->side == TARGET && (action == MP_WINDOW_PUT ||
	                                                                          action == MP_WINDOW_UPDATE)
	                                                      ? &history->at_target
	                                                      : &history->at_origin;
	if (!*completion) {
		*completion = mp_allocate(sizeof **completion);
		**completion = (struct completion){.references = 1};
	}
	(*completion)->references++;
	struct access *access = mp_allocate(sizeof *access);
	*access = (struct access){.value = {++races->accesses, 1, release_access},
	                          .completion = *completion,
	                          .site = query->step->site,
	                          .action = action,
	                          .side = query->side,
	                          .width = query->width,
	                          .is_passive = query->is_passive};
	if (access->is_passive && query->mode.writes && query->owner != query->step->process) {
		access->visible = mp_order_tick(races->order, query->owner);
		access->made = mp_order_tick(races->order, query->step->process);
	}
	const mp_span_list *spans = &races->spans[query->side];
	if (spans->count)
		mp_span_map_assign(&range_for(query, history, hull_of(spans))->map, spans->items, spans->count,
		                   &access->value);
	mp_span_value_drop(&access->value);
	if (own)
		complete_at(&own, mp_order_tick(races->order, query->owner));
}

static void name_elements(struct access_mode *mode, const struct mp_datatype *basic,
                          const struct mp_footprint *footprint)
{
	if (!basic || !basic->size || basic->size >= ANY_PHASE)
		return;
	mode->element = XXH3_64bits(basic->name, strlen(basic->name));
	mode->phase = footprint->type ? ANY_PHASE : (uint64_t)footprint->span.low % basic->size;
}

// Lists the side's bytes, and returns whether it has any.
static bool list_spans(struct query *query, const struct mp_datatype *type, uint64_t address)
{
	struct races *races = query->races;
	const struct mp_window_accessed_event *event = &query->step->event->window_accessed;
	struct mp_footprint footprint;
	if (!type || !mp_footprint_of(races->shapes, type, address, event->size, &footprint))
		return false;
	mp_footprint_list(races->shapes, &footprint, footprint.span, &races->spans[query->side], &races->effort);
	races->has_run_out |= !races->effort;
	bool is_target = query->side == TARGET;
	query->owner = is_target ? query->pair->target->process : query->pair->origin->process;
	query->mode.writes =
	        is_target ? event->action != MP_WINDOW_GET && event->action != MP_WINDOW_FETCH : query->side == RESULT;
	query->mode.is_atomic = is_target && event->action >= MP_WINDOW_UPDATE;
	if (query->mode.is_atomic)
		name_elements(&query->mode, mp_shape_of(races->shapes, type)->basic, &footprint);
	return true;
}

// Only the first sources are remembered, to save time. A later change to one is still found as buffer-modified.
static void on_access(void *owner, struct mp_rma_pair *pair, const struct mp_model_step *step)
{
	struct races *races = owner;
	const struct mp_window_accessed_event *event = &step->event->window_accessed;
	if (!mp_order_covers_windows(races->order))
		return;
	races->effort += EFFORT_PER_OPERATION;
	const struct mp_datatype *types[] = {step->type, mp_datatype_of(step->process, event->source_type),
	                                     mp_datatype_of(step->process, event->result_type)};
	const uint64_t addresses[] = {event->address, event->source, event->result};
	struct query queries[RESULT + 1];
	bool is_reported = false;
	for (enum side side = TARGET; side <= RESULT; side++) {
		queries[side] = (struct query){.races = races,
		                               .pair = pair,
		                               .step = step,
		                               .side = side,
		                               .action = event->action,
		                               .is_passive = pair->lock};
		if (list_spans(&queries[side], types[side], addresses[side]) && !is_reported &&
		    (is_reported = find_conflict(&queries[side])))
			report(&queries[side]);
	}
	for (enum side side = TARGET; side <= RESULT; side++)
		if ((side != SOURCE || races->accesses < ACCESSES_WITH_SOURCES) && queries[side].owner)
			remember(&queries[side]);
	races->has_fetched |= pair->lock && event->action >= MP_WINDOW_FETCH;
	races->unseen_orders |= races->has_fetched ? IN_MEMORY : 0;
}

// Whether the same instruction made the newest load of these bytes too.
static bool is_polling(const struct query *query, struct mp_span span)
{
	const struct history *history = mp_extra(query->pair, query->races->of_pair);
	for (struct range *range = history->ranges; range; range = range->next)
		if (range->side == LOCAL && !range->index->mode.writes) {
			const struct access *newest = (const struct access *)mp_span_map_newest(&range->map, span);
			return newest && newest->site == query->step->site;
		}
	return false;
}

static void on_local_access(void *owner, const struct mp_model_step *step)
{
	struct races *races = owner;
	const struct mp_window_memory_accessed_event *event = &step->event->window_memory_accessed;
	struct mp_window_set *windows = races->analysis->passes.windows;
	struct mp_window_part *part = mp_part_of(windows, step->comm, step->process);
	if (!part || !mp_order_covers_windows(races->order) || !mp_is_programs_access(step->site, event->access) ||
	    !event->size || event->address >= MP_FARTHEST || event->size >= MP_FARTHEST)
		return;
	bool is_store = event->access == MP_ACCESS_STORE;
	struct mp_span span = {(int64_t)event->address, (int64_t)(event->address + event->size)};
	struct query query = {.races = races,
	                      .pair = mp_rma_pair_between(windows, part, part),
	                      .step = step,
	                      .side = LOCAL,
	                      .action = is_store ? MP_WINDOW_PUT : MP_WINDOW_GET,
	                      .width = event->width,
	                      .mode = {.writes = is_store},
	                      .owner = step->process};
	races->spans[LOCAL].count = 0;
	MP_PUSH(races->spans[LOCAL], span);
	if (!is_store && event->size <= sizeof(uint64_t) && (event->repeated || is_polling(&query, span)))
		races->unseen_orders |= IN_MEMORY;
	if (find_conflict(&query))
		report(&query);
	remember(&query);
}

static void on_completion(void *owner, struct mp_rma_pair *pair, bool is_local)
{
	struct races *races = owner;
	struct history *history = mp_extra(pair, races->of_pair);
	mp_clock_epoch epoch = mp_order_tick(races->order, pair->origin->process);
	complete_at(&history->at_origin, epoch);
	if (!is_local)
		complete_at(&history->at_target, epoch);
}

static void forget_pair(void *owner, struct mp_rma_pair *pair)
{
	struct history *history = mp_extra(pair, ((struct races *)owner)->of_pair);
	for (struct range *range; (range = history->ranges);) {
		history->ranges = range->next;
		mp_intervals_remove(&range->index->ranges, &range->hull);
		mp_span_map_clear(&range->map);
		free(range);
	}
	drop_completion(&history->at_origin);
	drop_completion(&history->at_target);
}

// Once a member has passed a fence, all that it did before is ordered for every member.
static void on_opened(void *owner, const struct mp_window_epoch *epoch)
{
	if (epoch->kind == MP_EPOCH_FENCE)
		MP_ITEMS_EACH (struct mp_rma_pair, pair, &epoch->part->pairs, of_origin)
			forget_pair(owner, pair);
}

static void on_synced(void *owner, const struct mp_model_step *step)
{
	struct races *races = owner;
	const struct mp_window_part *part = mp_part_of(races->analysis->passes.windows, step->comm, step->process);
	races->unseen_orders |= POLLED | IN_MEMORY | (part && part->flavor == MP_WINDOW_SHARED ? SHARED_FLAG : 0);
}

static void release_process(void *owner, void *process)
{
	struct mode_index **first = indexes_of(owner, process);
	for (struct mode_index *index; (index = *first); free(index))
		*first = index->next;
}

static void start(void *state, struct mp_analysis *analysis)
{
	struct races *races = state;
	struct mp_window_set *windows = analysis->passes.windows;
	races->order = analysis->passes.order;
	races->shapes = analysis->passes.shapes;
	races->effort = FIRST_EFFORT;
	races->unseen_orders = FETCHED | UNUSED;
	races->of_process =
	        mp_model_extend(analysis->model, MP_OF_PROCESS, sizeof(struct mode_index *), release_process, races);
	races->of_pair = mp_windows_extend_pairs(windows, sizeof(struct history));
	mp_windows_listen(windows, &(struct mp_window_listener){.owner = races,
	                                                        .on_access = on_access,
	                                                        .on_completion = on_completion,
	                                                        .on_opened = on_opened,
	                                                        .release_pair = forget_pair});
}

static void finish(void *state, struct mp_analysis *analysis)
{
	struct races *races = state;
	MP_EACH (race, races->found) {
		unsigned unseen_orders = race->unseen_orders & races->unseen_orders;
		if (!unseen_orders)
			continue;
		race->finding->severity = MP_NOTE;
		mp_finding_detail(
		        race->finding, "This may be no race: the program could %s, which the trace does not show.",
		        unseen_orders & UNUSED        ? "load a whole vector and use only its other bytes"
		        : unseen_orders & IN_MEMORY   ? "be polling a flag, or order them by one"
		        : unseen_orders & SHARED_FLAG ? "order them by loads and stores in its shared window"
		                                      : "wait until it has seen the first one's bytes arrive");
	}
	if (races->has_run_out)
		MP_PUSH(analysis->remarks, mp_copy_text("Some one-sided operations have so many pieces that only a "
		                                        "part of each was checked for races."));
}

static void destroy(void *state)
{
	struct races *races = state;
	for (enum side side = TARGET; side <= LOCAL; side++)
		free(races->spans[side].items);
	free(races->found.items);
}

const struct mp_check mp_window_race_check = {
        sizeof(struct races), .start = start, .finish = finish, .destroy = destroy,
        .on = {[MP_EVENT_window_synced] = on_synced, [MP_EVENT_window_memory_accessed] = on_local_access}};
