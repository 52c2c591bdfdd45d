// Rank 1 sends from a second endpoint that rank 0 never inserted, so a directed receive cannot match.
// api: fabric
// ranks: 2
// expect: deadlock unknown-source
#include "fabric_case.h"

static const uint64_t TAG = 0xfbcc407000000000;

int main(void)
{
	struct fabric_case *c = case_start((struct case_options){.ranks = 2, .caps = FI_TAGGED | FI_DIRECTED_RECV});
	struct fi_context context;
	char data[256] = {0};
	case_open_sender(c);

	if (c->rank == 0) {
		POST(c, fi_trecv(c->main.ep, data, sizeof data, NULL, c->peer[1], TAG, 0, &context)); // BUG
		case_barrier(c);
		case_wait(c, c->main.rx_cq);
		EXPECT(case_holds(data, sizeof data, 1));
	} else {
		case_fill(data, sizeof data, 1);
		case_barrier(c);
		POST(c, fi_tsend(c->sender.ep, data, sizeof data, NULL, c->peer[0], TAG, &context)); // BUG
		case_wait(c, c->sender.tx_cq);
	}
	return case_finish(c);
}
