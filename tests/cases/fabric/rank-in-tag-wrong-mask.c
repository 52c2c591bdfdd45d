// The sender's rank sits in the top bits of the tag, but the mask meant to ignore it was never shifted there.
// api: fabric
// ranks: 2
// expect: deadlock tag-mismatch
#include "fabric_case.h"

enum { RANK_SHIFT = 48, SIZE = 256 };
static const uint64_t RANK_MASK = 0xffff, CHANNEL = 0x4070000;

int main(void)
{
	struct fabric_case *c = case_start((struct case_options){.ranks = 2, .caps = FI_TAGGED});
	struct fi_context context;
	char data[SIZE] = {0};

	if (c->rank == 0) {
		POST(c, fi_trecv(c->main.ep, data, SIZE, NULL, FI_ADDR_UNSPEC, CHANNEL, RANK_MASK, &context)); // BUG
		struct fi_cq_err_entry done = case_wait(c, c->main.rx_cq);
		EXPECT(case_holds(data, SIZE, (unsigned)(done.tag >> RANK_SHIFT)));
	} else {
		uint64_t tag = (uint64_t)c->rank << RANK_SHIFT | CHANNEL;
		case_fill(data, SIZE, c->rank);
		POST(c, fi_tsend(c->main.ep, data, SIZE, NULL, c->peer[0], tag, &context)); // BUG
		case_wait(c, c->main.tx_cq);
	}
	return case_finish(c);
}
