// A rail failed, and the two ranks went on without it.
#include "analyze/base/text.h"
#include "analyze/hang/describe.h"

static bool is_in_hang(const struct mp_analysis *analysis, const struct mp_link *link)
{
	MP_EACH (finding, analysis->findings.list)
		if ((*finding)->stops_the_job && strcmp((*finding)->kind, "deadlock") != 0 &&
		    mp_ranks_has(&(*finding)->ranks, mp_rank(link->peer)))
			return true;
	return false;
}

// A peer that ends takes its rails with it, one after the other.
static bool has_lost_peer(const struct mp_link *failed)
{
	MP_ITEMS_EACH (struct mp_link, link, &failed->process->links, of_process)
		if (link->peer == failed->peer && link->peer_is_lost && (link == failed || link->loss != MP_LOSS_CLOSED))
			return true;
	return false;
}

static void report(struct mp_analysis *analysis, const struct mp_link *link)
{
	struct mp_finding *finding = mp_find(&analysis->findings, link->process, &(struct mp_fault){"rail-failed", .severity = MP_NOTE});
	mp_ranks_add(&finding->ranks, mp_rank(link->peer));
	mp_describe_link(finding, link);
	if (finding->count > 1)
		return;
	MP_SCOPED char *name = mp_process_text(link->process), *peer = mp_process_text(link->peer);
	mp_finding_say(finding, "rail %s between %s and %s %s, and the job went on", mp_rail_name(link->process, link->rail), name, peer,
	               link->loss == MP_LOSS_SILENT ? "fell silent" : "failed");
	mp_finding_advise(finding, "No data was lost, but the job may have run slower. Check that rail's interface, cable and switch.");
}

static void finish(void *state, struct mp_analysis *analysis)
{
	(void)state;
	MP_EACH (process, analysis->model->processes)
		MP_ITEMS_EACH (struct mp_link, link, &(*process)->links, of_process)
			if (link->loss != MP_LOSS_CLOSED && !has_lost_peer(link) && !is_in_hang(analysis, link))
				report(analysis, link);
}

const struct mp_check mp_rail_failed_check = {.finish = finish};
