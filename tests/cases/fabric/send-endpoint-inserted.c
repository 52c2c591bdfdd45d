// Two ranks send the same tag from send-only endpoints, which is safe because each receive names one of them.
// api: fabric
// ranks: 3
// expect: clean
#include "fabric_case.h"

enum { RANKS = 3, TAG = 7, SIZE = 256 };

int main(void)
{
	struct fabric_case *c = case_start((struct case_options){.ranks = RANKS, .caps = FI_TAGGED | FI_DIRECTED_RECV});
	struct fi_context context[RANKS];
	char data[RANKS][SIZE] = {{0}};
	fi_addr_t source[RANKS];
	case_open_sender(c);
	case_publish(c, c->sender.ep, source);

	if (c->rank == 0) {
		for (int from = 1; from < RANKS; from++)
			POST(c, fi_trecv(c->main.ep, data[from], SIZE, NULL, source[from], TAG, 0, &context[from]));
		for (int from = 1; from < RANKS; from++)
			case_wait(c, c->main.rx_cq);
		for (int from = 1; from < RANKS; from++)
			EXPECT(case_holds(data[from], SIZE, from));
	} else {
		if (c->rank == 1)
			usleep(200 * 1000);
		case_fill(data[0], SIZE, c->rank);
		POST(c, fi_tsend(c->sender.ep, data[0], SIZE, NULL, c->peer[0], TAG, &context[0]));
		case_wait(c, c->sender.tx_cq);
	}
	return case_finish(c);
}
