// Unknown send-only endpoints share a channel, which is safe because the tag carries the sender's rank.
// api: fabric
// ranks: 3
// expect: clean
#include "fabric_case.h"

enum { RANKS = 3, RANK_SHIFT = 48, SIZE = 256 };
static const uint64_t SERIAL_MASK = 0xffff, CHANNEL = 0x4070000;

static uint64_t tag_of(int rank, uint64_t serial)
{
	return (uint64_t)rank << RANK_SHIFT | CHANNEL | serial;
}

int main(void)
{
	struct fabric_case *c = case_start((struct case_options){.ranks = RANKS, .caps = FI_TAGGED});
	struct fi_context context[RANKS];
	char data[RANKS][SIZE] = {{0}};
	case_open_sender(c);

	if (c->rank == 0) {
		for (int from = 1; from < RANKS; from++)
			POST(c, fi_trecv(c->main.ep, data[from], SIZE, NULL, FI_ADDR_UNSPEC, tag_of(from, 0),
			                 SERIAL_MASK, &context[from]));
		for (int i = 1; i < RANKS; i++) {
			struct fi_cq_err_entry done = case_wait(c, c->main.rx_cq);
			int from = (int)((struct fi_context *)done.op_context - context);
			EXPECT(done.tag == tag_of(from, 100 + from) && done.len == SIZE);
			EXPECT(case_holds(data[from], SIZE, from));
		}
	} else {
		uint64_t tag = tag_of(c->rank, 100 + c->rank);
		if (c->rank == 1)
			usleep(200 * 1000);
		case_fill(data[0], SIZE, c->rank);
		POST(c, fi_tsend(c->sender.ep, data[0], SIZE, NULL, c->peer[0], tag, &context[0]));
		case_wait(c, c->sender.tx_cq);
	}
	return case_finish(c);
}
