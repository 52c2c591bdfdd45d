// Two ranks send the same tag, and without FI_DIRECTED_RECV the source each receive names is ignored.
// api: fabric
// ranks: 3
// expect: message-race
#include "fabric_case.h"

enum { RANKS = 3, TAG = 7, SIZE = 256 };

int main(void)
{
	struct fabric_case *c = case_start((struct case_options){.ranks = RANKS, .caps = FI_TAGGED});
	struct fi_context context[RANKS];
	char data[RANKS][SIZE] = {{0}};

	if (c->rank == 0) {
		for (int from = 1; from < RANKS; from++)
			POST(c, fi_trecv(c->main.ep, data[from], SIZE, NULL, c->peer[from], TAG, 0, // BUG
			                 &context[from]));
		for (int from = 1; from < RANKS; from++)
			case_wait(c, c->main.rx_cq);
		if (!case_holds(data[1], SIZE, 1))
			puts("the buffer meant for rank 1 holds another rank's message");
	} else {
		if (c->rank == 1)
			usleep(200 * 1000);
		case_fill(data[0], SIZE, c->rank);
		POST(c, fi_tsend(c->main.ep, data[0], SIZE, NULL, c->peer[0], TAG, &context[0]));
		case_wait(c, c->main.tx_cq);
	}
	return case_finish(c);
}
