// Two pending operations of an MPI process share a byte, and one of them writes it.
#include <inttypes.h>

#include "analyze/base/text.h"
#include "analyze/bytes/footprint.h"
#include "analyze/bytes/intervals.h"
#include "analyze/findings/words.h"

// Pieces of interleaved buffers that may be compared: a reserve, and an income that keeps the time linear.
enum { EFFORT_AT_FIRST = 1 << 25, EFFORT_PER_OPERATION = 128 };

struct claim {
	struct mp_interval interval;
	struct mp_footprint footprint;
	const struct mp_operation *op; // null unless it is in a tree
};

struct trees {
	struct mp_interval *sends, *receives;
};

struct buffer_overlap {
	struct mp_analysis *analysis;
	struct mp_footprints footprints;
	size_t of_process, of_op;
	const struct mp_operation *newcomer;
	bool has_run_out;
};

static struct claim *claim_of(const struct buffer_overlap *check, const struct mp_operation *op)
{
	return mp_extra(op, check->of_op);
}

static struct mp_interval **tree_for(const struct buffer_overlap *check, const struct mp_operation *op)
{
	struct trees *trees = mp_extra(op->process, check->of_process);
	return op->kind == MP_SEND ? &trees->sends : &trees->receives;
}

static const char *noun_of(const struct mp_operation *op)
{
	return op->kind == MP_SEND ? "send" : "receive";
}

static void describe(struct mp_finding *finding, const struct mp_operation *pending, const struct mp_operation *later,
                     struct mp_shared shared)
{
	uint32_t rank = mp_rank(later->process);
	MP_SCOPED char *bytes = mp_bytes_text(shared.bytes);
	if (pending == later) {
		mp_finding_say(finding, "rank %u receives with a datatype that names %s more than once", rank, bytes);
		mp_finding_advise(finding,
		                  "Make the datatype's blocks disjoint, and its extent large enough to keep elements "
		                  "apart. Only a send may name a byte twice.");
	} else {
		mp_finding_say(finding, "a %s of rank %u shares %s with a %s that is still pending", noun_of(later),
		               rank, bytes, noun_of(pending));
		mp_compare_operation(&finding->comparison, "pending", pending);
		mp_finding_advise(finding,
		                  "Check the offsets and counts so that the buffers are disjoint, or complete the "
		                  "pending %s first.%s",
		                  noun_of(pending),
		                  later->site == pending->site && later->kind != pending->kind
		                          ? " MPI_Sendrecv_replace sends and receives in one buffer."
		                          : "");
	}
	mp_compare_operation(&finding->comparison, noun_of(later), later);
	mp_finding_detail(finding,
	                  "The first such byte is at %#" PRIx64 ", offset %" PRId64 " from the %s's buffer argument.",
	                  (uint64_t)shared.first, shared.first - (int64_t)pending->address,
	                  pending == later ? "receive" : "pending call");
}

static void report(struct buffer_overlap *check, const struct mp_operation *pending, const struct mp_operation *later,
                   struct mp_shared shared)
{
	bool both_write = pending->kind == later->kind;
	const char *cause = pending == later         ? "datatype"
	                    : both_write             ? "receives"
	                    : later->kind == MP_SEND ? "send-from-receive"
	                                             : "receive-into-send";
	struct mp_fault fault = {
	        "buffer-overlap", cause, both_write ? MP_ERROR : MP_WARNING, {pending->site, later->site}};
	struct mp_finding *finding = mp_find(&check->analysis->findings, later->process, &fault);
	if (pending != later)
		mp_finding_locate(finding, later->process, pending->site, "pending");
	mp_finding_locate(finding, later->process, later->site, "posted");
	if (finding->count == 1)
		describe(finding, pending, later, shared);
}

static bool compare(void *owner, struct mp_interval *interval)
{
	struct buffer_overlap *check = owner;
	const struct claim *pending = MP_CONTAINER(interval, struct claim, interval);
	if (!check->footprints.effort)
		return check->has_run_out = true;
	check->footprints.effort--;
	struct mp_shared shared = mp_footprints_share(&check->footprints, &pending->footprint,
	                                              &claim_of(check, check->newcomer)->footprint);
	if (shared.bytes)
		report(check, pending->op, check->newcomer, shared);
	return shared.bytes;
}

static void on_posted(void *owner, const struct mp_step *step)
{
	struct buffer_overlap *check = owner;
	const struct mp_operation *op = check->newcomer = step->op;
	if (!op || !op->type || op->flags & (MP_OP_INTERNAL | MP_OP_BUFFERED) || op->process->api != MP_API_MPI)
		return;
	struct claim *claim = claim_of(check, op);
	if (claim->op || !mp_footprint_of(check->footprints.shapes, op->type, op->address, op->size, &claim->footprint))
		return;
	const struct trees *trees = mp_extra(op->process, check->of_process);
	struct mp_span span = claim->footprint.span;
	check->footprints.effort += EFFORT_PER_OPERATION;
	if (!mp_intervals_search(trees->receives, span, compare, check) && op->kind == MP_RECEIVE &&
	    !mp_intervals_search(trees->sends, span, compare, check)) {
		struct mp_shared repeated = mp_footprint_repeats(&check->footprints, &claim->footprint);
		if (repeated.bytes)
			report(check, op, op, repeated);
	}
	if (op->flags & MP_OP_BLOCKING && op->process->threading != MP_THREAD_MULTIPLE)
		return;
	claim->op = op;
	claim->interval.span = span;
	mp_intervals_add(tree_for(check, op), &claim->interval);
}

static void give_up_claim(void *owner, void *op)
{
	struct claim *claim = claim_of(owner, op);
	if (claim->op)
		mp_intervals_remove(tree_for(owner, op), &claim->interval);
	claim->op = NULL;
}

// The program may learn by other means that such an operation is over.
static void on_abandoned(void *owner, const struct mp_step *step)
{
	if (step->op)
		give_up_claim(owner, step->op);
}

static void start(void *state, struct mp_analysis *analysis)
{
	struct buffer_overlap *check = state;
	struct mp_model *model = analysis->model;
	check->analysis = analysis;
	check->footprints.shapes = mp_check_state(analysis, &mp_shapes_check);
	check->footprints.effort = EFFORT_AT_FIRST;
	check->of_process = mp_model_extend(model, MP_OF_PROCESS, sizeof(struct trees), NULL, NULL);
	check->of_op = mp_model_extend(model, MP_OF_OPERATION, sizeof(struct claim), give_up_claim, check);
	mp_subscribe(model, MP_EVENT_send_posted, on_posted, check);
	mp_subscribe(model, MP_EVENT_recv_posted, on_posted, check);
	mp_subscribe(model, MP_EVENT_request_freed, on_abandoned, check);
	mp_subscribe(model, MP_EVENT_recv_withdrawn, on_abandoned, check);
}

static void finish(void *state, struct mp_analysis *analysis)
{
	if (((struct buffer_overlap *)state)->has_run_out)
		MP_PUSH(analysis->remarks,
		        mp_copy_text("Some pending buffers were too finely interleaved to be compared in full."));
	// If the send's bytes did change, that receive is what changed them.
	MP_EACH (each, analysis->findings.list) {
		struct mp_finding *finding = *each;
		if (finding->severity != MP_WARNING || strcmp(finding->kind, "buffer-overlap") != 0)
			continue;
		struct mp_site *send = finding->sites[!strcmp(finding->cause, "send-from-receive")];
		struct mp_finding *modified = mp_finding_at(&analysis->findings, "buffer-modified", MP_ERROR, send);
		if (modified) {
			mp_finding_detail(modified, "A receive was pending in the same bytes.");
			mp_finding_absorb(modified, finding);
		}
	}
}

static void destroy(void *state)
{
	mp_footprints_clear(&((struct buffer_overlap *)state)->footprints);
}

const struct mp_check mp_buffer_overlap_check = {sizeof(struct buffer_overlap), start, finish, destroy};
