// A receive is too short for its message; the error entry must say by how much, and the next message must arrive.
// api: fabric
// ranks: 2
// expect: truncation
// exit: 0
#include "fabric_case.h"

enum { SENT = 96, ROOM = 32 };

int main(void)
{
	struct fabric_case *c = case_start((struct case_options){.ranks = 2, .caps = FI_TAGGED});
	struct fi_context context;
	char data[SENT] = {0};

	if (c->rank == 0) {
		POST(c, fi_trecv(c->main.ep, data, ROOM, NULL, FI_ADDR_UNSPEC, 1, 0, &context)); // BUG
		case_barrier(c);
		struct fi_cq_err_entry failed = case_next(c, c->main.rx_cq);
		printf("err=%d len=%zu olen=%zu\n", failed.err, failed.len, failed.olen);
		fflush(stdout);
		EXPECT(failed.err == FI_ETRUNC && failed.op_context == &context);

		char next[SENT] = {0};
		POST(c, fi_trecv(c->main.ep, next, SENT, NULL, FI_ADDR_UNSPEC, 2, 0, &context));
		case_wait(c, c->main.rx_cq);
		EXPECT(case_holds(next, SENT, 2));
		EXPECT(failed.olen == SENT - ROOM);
		EXPECT(case_holds(data, ROOM, 1) && data[ROOM] == 0);
	} else {
		case_barrier(c);
		for (int tag = 1; tag <= 2; tag++) {
			case_fill(data, SENT, tag);
			POST(c, fi_tsend(c->main.ep, data, SENT, NULL, c->peer[0], tag, &context));
			case_next(c, c->main.tx_cq);
		}
	}
	return case_finish(c);
}
