// What the analyzer makes of a simulated job when events are lost, traces are cut off, and clocks disagree.
#include "tests/support/check.h"
#include "tests/unit/analyze/script.h"
#include "trace/base/random.h"

enum { SEEDS = 100, RANKS = 7, STEPS = 6, CULPRIT = 3 };

static const struct mp_location *location_of(const struct mp_finding *finding, const char *role)
{
	MP_EACH (location, finding->locations)
		if (!strcmp(mp_role_name(location->role), role))
			return location;
	return NULL;
}

static void check_is_stale_tag(const struct mp_analysis *analysis)
{
	CHECK(analysis->findings.list.count == 1);
	const struct mp_finding *finding = analysis->findings.list.items[0];
	CHECK(!strcmp(mp_kind_name(finding->kind), "deadlock") &&
	      !strcmp(mp_cause_name(finding->cause), "tag-mismatch"));
	CHECK(strstr(finding->message, "waits for tag 105, and a message with tag 104 is waiting"));
	CHECK(!strcmp(location_of(finding, "posted")->site->call, "MPI_Irecv"));
	CHECK(mp_ranks_has(&finding->ranks, CULPRIT) && finding->ranks.count <= 3);
}

static void check_blames_the_send(const struct mp_analysis *analysis)
{
	check_is_stale_tag(analysis);
	const struct mp_location *sent = location_of(analysis->findings.list.items[0], "sent");
	CHECK(sent && !strcmp(sent->site->call, "MPI_Isend"));
	CHECK(sent->ranks.count == 1 && mp_ranks_first(&sent->ranks) == CULPRIT);
}

static void check_knows_the_members(const struct mp_analysis *analysis)
{
	check_blames_the_send(analysis);
	MP_EACH (process, analysis->model->processes)
		MP_SLOTS_EACH (slot, &(*process)->memberships)
			CHECK(((const struct mp_membership *)slot->value)->comm->groups[0].size == RANKS);
}

static void check_accuses_nobody(const struct mp_analysis *analysis)
{
	struct mp_report_verdict verdict = mp_analysis_verdict(analysis);
	CHECK(!verdict.errors && !verdict.warnings);
}

static void check_accuses_only_the_culprit(const struct mp_analysis *analysis)
{
	struct mp_report_verdict verdict = mp_analysis_verdict(analysis);
	if (verdict.errors || verdict.warnings)
		check_is_stale_tag(analysis);
}

static void check_nothing_is_kept(const struct mp_analysis *analysis)
{
	CHECK(!analysis->findings.list.count && mp_analysis_verdict(analysis).complete);
	MP_EACH (each, analysis->model->processes) {
		const struct mp_process *process = *each;
		CHECK(mp_list_is_empty(&process->ops) && !process->unexpected_count && !process->incoming_count);
	}
}

static void judge(uint32_t culprit, void (*spoil)(struct script *script, uint64_t *random),
                  void (*check)(const struct mp_analysis *analysis))
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		struct script script = script_of_halo(RANKS, STEPS, culprit, seed);
		if (spoil)
			spoil(&script, &(uint64_t){seed});
		struct mp_analysis *analysis = script_analyse(&script);
		check(analysis);
		mp_analysis_destroy(analysis);
		script_free(&script);
	}
}

static void drop(struct script *script, uint32_t rank, uint64_t first, uint64_t end)
{
	MP_EACH (line, script->lines)
		line->is_dropped |=
		        line->event.identity.rank == rank && line->event.seq >= first && line->event.seq < end;
}

static void cut_tails(struct script *script, uint64_t *random)
{
	for (uint32_t rank = 0; rank < RANKS; rank++)
		if (mp_random_below(random, 2))
			drop(script, rank, mp_random_below(random, script->seqs.items[rank]), UINT64_MAX);
}

static void make_gaps(struct script *script, uint64_t *random)
{
	for (uint64_t gaps = 1 + mp_random_below(random, 8); gaps; gaps--) {
		uint32_t rank = mp_random_below(random, RANKS);
		uint64_t first = mp_random_below(random, script->seqs.items[rank]);
		drop(script, rank, first, first + 1 + mp_random_below(random, 20));
	}
}

static struct line *first_line_of(struct script *script, uint32_t rank, enum mp_event_kind kind)
{
	struct line *line = script->lines.items;
	while (line->event.identity.rank != rank || line->event.kind != kind)
		line++;
	return line;
}

static uint64_t first_seq_of(struct script *script, uint32_t rank, enum mp_event_kind kind)
{
	return first_line_of(script, rank, kind)->event.seq;
}

static void overwrite_all_history(struct script *script, uint64_t *random)
{
	for (uint32_t rank = 0; rank < RANKS; rank++)
		drop(script, rank, 0, first_seq_of(script, rank, MP_EVENT_state_begun) - mp_random_below(random, 4));
}

// The definitions go, and the last steps stay.
static void overwrite_early_history(struct script *script, uint64_t *random)
{
	for (uint32_t rank = 0; rank < RANKS; rank++)
		drop(script, rank, 0, first_seq_of(script, rank, MP_EVENT_wait_returned) + mp_random_below(random, 10));
}

// A recording may begin in the middle of a state dump, and so define communicators before it gives the job's size.
static void overwrite_job_size(struct script *script, uint64_t *random)
{
	for (uint32_t rank = 0; rank < RANKS; rank++)
		drop(script, rank, 0, 1 + mp_random_below(random, first_seq_of(script, rank, MP_EVENT_comm_defined)));
}

static void skew_clocks(struct script *script, uint64_t *random)
{
	uint64_t skew = mp_random_below(random, 2) ? mp_random_below(random, 100000)
	                                           : mp_random_below(random, 100ull * MP_SECOND);
	uint32_t ahead = mp_random_below(random, 2);
	MP_EACH (line, script->lines)
		line->event.time += line->event.identity.rank % 2 == ahead ? skew : 0;
}

// A send's event is written after its message has left, and a short allreduce's after its notice is posted.
static void stamp_causes_late(struct script *script, uint64_t *random)
{
	uint64_t latest[RANKS] = {0};
	MP_EACH (line, script->lines) {
		uint64_t *time = &latest[line->event.identity.rank];
		if (line->event.kind == MP_EVENT_send_posted || line->event.kind == MP_EVENT_collective_started)
			line->event.time += mp_random_below(random, 100000);
		*time = line->event.time = line->event.time > *time ? line->event.time : *time;
	}
}

static void a_whole_trace_gives_the_culprit(void)
{
	judge(CULPRIT, NULL, check_blames_the_send);
	judge(MP_ANY, NULL, check_nothing_is_kept);
}

static void a_hang_is_explained_without_its_history(void)
{
	judge(CULPRIT, overwrite_all_history, check_is_stale_tag);
	judge(CULPRIT, overwrite_early_history, check_blames_the_send);
	judge(CULPRIT, overwrite_job_size, check_knows_the_members);
}

static void missing_events_are_never_proof(void)
{
	judge(MP_ANY, cut_tails, check_accuses_nobody);
	judge(MP_ANY, make_gaps, check_accuses_nobody);
	judge(CULPRIT, cut_tails, check_accuses_only_the_culprit);
	judge(CULPRIT, make_gaps, check_accuses_only_the_culprit);
}

struct history_watch {
	uint64_t last_kept, endings; // the first is a time
};

static void note_history_end(void *watch, const struct mp_model_step *step)
{
	CHECK(mp_history_is_whole(step->process->model));
	((struct history_watch *)watch)->endings++;
}

static void check_history(void *owner, const struct mp_model_step *step)
{
	const struct history_watch *watch = owner;
	CHECK(mp_history_is_whole(step->process->model) == (step->time <= watch->last_kept));
}

// Checks run on all of the kept start, and on nothing that a lost event could have preceded.
static void history_ends_where_a_gap_begins(void)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		struct script script = script_of_halo(RANKS, STEPS, MP_ANY, seed);
		const struct mp_event *last = &first_line_of(&script, CULPRIT, MP_EVENT_wait_returned)->event;
		struct history_watch watch = {last->time, 0};
		drop(&script, CULPRIT, last->seq + 1, last->seq + 20);
		struct mp_trace *trace = script_record(&script);
		struct mp_model *model = mp_model_create();
		mp_subscribe(model, MP_TOPIC_HISTORY_ENDS, note_history_end, &watch);
		mp_subscribe(model, MP_TOPIC_EVERY_EVENT, check_history, &watch);
		mp_merge_all(trace, model, UINT64_MAX);
		CHECK(watch.endings == 1);
		mp_model_destroy(model);
		mp_trace_close(trace);
		script_free(&script);
	}
}

static void clocks_do_not_change_the_verdict(void)
{
	judge(CULPRIT, skew_clocks, check_blames_the_send);
	judge(MP_ANY, skew_clocks, check_nothing_is_kept);
}

static void check_send_came_first(void *matches, const struct mp_model_step *step)
{
	CHECK(step->message->has_send);
	++*(unsigned *)matches;
}

static void check_everyone_started(void *ends, const struct mp_model_step *step)
{
	const struct mp_operation *op = step->op;
	for (uint32_t rank = 0; rank < RANKS; rank++)
		CHECK(mp_collectives_started(op->process->model, op->comm, 0, rank) > op->collective.number);
	++*(unsigned *)ends;
}

static void causes_come_before_their_effects(void)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		struct script script = script_of_halo(RANKS, STEPS, MP_ANY, seed);
		uint64_t random = seed;
		stamp_causes_late(&script, &random);
		skew_clocks(&script, &random);
		struct mp_trace *recording = script_record(&script);
		struct mp_model *model = mp_model_create();
		unsigned matches = 0, ends = 0;
		mp_subscribe(model, MP_EVENT_recv_matched, check_send_came_first, &matches);
		mp_subscribe(model, MP_EVENT_collective_completed, check_everyone_started, &ends);
		mp_merge_all(recording, model, UINT64_MAX);
		CHECK(matches == 2 * RANKS * STEPS && ends == RANKS * STEPS && model->events == script.lines.count);
		mp_model_destroy(model);
		mp_trace_close(recording);
		script_free(&script);
	}
}

static void check_nothing_is_left_of_peer(void *left, const struct mp_model_step *step)
{
	CHECK(step->peer->events == *(uint64_t *)left);
	*(uint64_t *)left = 0;
}

static void a_death_is_noticed_after_the_last_event_of_the_dead(void)
{
	enum { WITNESS = 0, VICTIM = 1 };
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		struct script script = script_of_halo(RANKS, STEPS, CULPRIT, seed);
		struct line *loss = first_line_of(&script, WITNESS, MP_EVENT_state_begun);
		loss->event.kind = MP_EVENT_peer_lost;
		loss->payload.peer_lost =
		        (struct mp_peer_lost_event){.peer = VICTIM, .loss = MP_LOSS_DIED, .error = ""};
		drop(&script, WITNESS, loss->event.seq + 1, UINT64_MAX);
		skew_clocks(&script, &(uint64_t){seed});
		struct mp_trace *recording = script_record(&script);
		struct mp_model *model = mp_model_create();
		uint64_t left = script.seqs.items[VICTIM];
		mp_subscribe(model, MP_EVENT_peer_lost, check_nothing_is_left_of_peer, &left);
		mp_merge_all(recording, model, UINT64_MAX);
		CHECK(!left);
		mp_model_destroy(model);
		mp_trace_close(recording);
		script_free(&script);
	}
}

static void give_each_rank_its_own_type(struct script *script)
{
	static const char *const names[RANKS] = {"MPI_DOUBLE", "MPI_LONG",  "MPI_INT64_T", "MPI_UINT64_T",
	                                         "MPI_AINT",   "MPI_COUNT", "MPI_OFFSET"};
	MP_EACH (line, script->lines) {
		if (line->event.kind == MP_EVENT_type_defined)
			line->payload.type_defined.name = names[line->event.identity.rank];
		// The reductions are to stay in agreement.
		if (line->event.kind == MP_EVENT_collective_started)
			line->payload.collective_started.send_type = line->payload.collective_started.recv_type = 0;
	}
}

static void make_sends_ready(struct script *script)
{
	MP_EACH (line, script->lines) {
		if (line->event.kind == MP_EVENT_send_posted)
			line->payload.send_posted.flags |= MP_OP_READY;
		if (line->event.kind == MP_EVENT_message_parked)
			line->payload.message_parked.flags |= MP_OP_READY;
	}
}

static void check_is_one_error_despite_a_kill(const char *kind, bool overflows, void (*spoil)(struct script *script))
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		struct script script =
		        script_of_job((struct halo_job){RANKS, STEPS, MP_ANY, seed, .overflows = overflows});
		if (spoil)
			spoil(&script);
		uint32_t victim = seed % RANKS;
		drop(&script, victim, first_seq_of(&script, victim, MP_EVENT_send_posted), UINT64_MAX);
		struct mp_analysis *analysis = script_analyse(&script);
		CHECK(analysis->findings.list.count == 1);
		const struct mp_finding *finding = analysis->findings.list.items[0];
		CHECK(!strcmp(mp_kind_name(finding->kind), kind) && finding->severity == MP_ERROR &&
		      location_of(finding, "sent"));
		mp_analysis_destroy(analysis);
		script_free(&script);
	}
}

static void an_unrecorded_send_is_no_second_truncation(void)
{
	check_is_one_error_despite_a_kill("truncation", true, NULL);
}

static void an_unrecorded_send_is_no_truncation_beside_a_type_mismatch(void)
{
	check_is_one_error_despite_a_kill("type-mismatch", true, give_each_rank_its_own_type);
}

static void an_unrecorded_send_is_no_second_ready_send_race(void)
{
	check_is_one_error_despite_a_kill("ready-send-race", false, make_sends_ready);
}

int main(void)
{
	RUN(a_whole_trace_gives_the_culprit);
	RUN(a_hang_is_explained_without_its_history);
	RUN(missing_events_are_never_proof);
	RUN(history_ends_where_a_gap_begins);
	RUN(clocks_do_not_change_the_verdict);
	RUN(causes_come_before_their_effects);
	RUN(a_death_is_noticed_after_the_last_event_of_the_dead);
	RUN(an_unrecorded_send_is_no_second_truncation);
	RUN(an_unrecorded_send_is_no_truncation_beside_a_type_mismatch);
	RUN(an_unrecorded_send_is_no_second_ready_send_race);
}
