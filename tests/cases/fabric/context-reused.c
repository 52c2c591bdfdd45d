// The program offers the FI_CONTEXT mode, then passes one fi_context to a whole window of receives.
// api: fabric
// ranks: 2
// expect: context-reuse
#include "fabric_case.h"

enum { WINDOW = 4, SIZE = 256 };

int main(void)
{
	struct fabric_case *c = case_start((struct case_options){.ranks = 2, .caps = FI_TAGGED});
	struct fi_context context;
	char data[WINDOW][SIZE] = {{0}};

	if (c->rank == 0) {
		for (int i = 0; i < WINDOW; i++)
			POST(c, fi_trecv(c->main.ep, data[i], SIZE, NULL, FI_ADDR_UNSPEC, i, 0, &context)); // BUG
		case_barrier(c);
		for (int i = 0; i < WINDOW; i++)
			case_wait(c, c->main.rx_cq);
		for (int i = 0; i < WINDOW; i++)
			EXPECT(case_holds(data[i], SIZE, i));
	} else {
		case_barrier(c);
		for (int i = 0; i < WINDOW; i++) {
			case_fill(data[i], SIZE, i);
			POST(c, fi_tsend(c->main.ep, data[i], SIZE, NULL, c->peer[0], i, &context));
			case_wait(c, c->main.tx_cq);
		}
	}
	return case_finish(c);
}
