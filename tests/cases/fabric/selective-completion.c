// Only the last send of a batch asks for an entry, so the others finish silently and need no context.
// api: fabric
// ranks: 2
// expect: clean
#include "fabric_case.h"

enum { BATCH = 8, SIZE = 512 };

int main(void)
{
	struct fabric_case *c = case_start(
	        (struct case_options){.ranks = 2, .caps = FI_TAGGED, .tx_bind_flags = FI_SELECTIVE_COMPLETION});
	struct fi_context context;
	char data[BATCH][SIZE] = {{0}};

	for (int i = 0; i < BATCH; i++) {
		if (c->rank == 0) {
			POST(c, fi_trecv(c->main.ep, data[i], SIZE, NULL, FI_ADDR_UNSPEC, i, 0, &context));
			case_wait(c, c->main.rx_cq);
			EXPECT(case_holds(data[i], SIZE, i));
		} else {
			bool last = i == BATCH - 1;
			struct iovec iov = {data[i], SIZE};
			struct fi_msg_tagged msg = {.msg_iov = &iov,
			                            .iov_count = 1,
			                            .addr = c->peer[0],
			                            .tag = i,
			                            .context = last ? &context : NULL};
			case_fill(data[i], SIZE, i);
			POST(c, fi_tsendmsg(c->main.ep, &msg, last ? FI_COMPLETION : 0));
		}
	}
	if (c->rank == 1)
		EXPECT(case_wait(c, c->main.tx_cq).op_context == &context);
	case_barrier(c);
	struct fi_cq_tagged_entry extra;
	EXPECT(fi_cq_read(c->main.tx_cq, &extra, 1) == -FI_EAGAIN);
	return case_finish(c);
}
