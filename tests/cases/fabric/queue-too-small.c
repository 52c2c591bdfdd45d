// With resource management off, 64 receives complete into a queue opened for 8 entries before any is read.
// api: fabric
// ranks: 2
// expect: cq-overrun
#include "fabric_case.h"

enum { QUEUE_SIZE = 8, MESSAGES = 64 };

int main(void)
{
	struct fabric_case *c = case_start(
	        (struct case_options){.ranks = 2, .caps = FI_TAGGED, .cq_size = QUEUE_SIZE, .unmanaged = true});
	struct fi_context context[MESSAGES];
	int value[MESSAGES] = {0};

	if (c->rank == 0) {
		for (int i = 0; i < MESSAGES; i++)
			POST(c, fi_trecv(c->main.ep, &value[i], sizeof *value, NULL, FI_ADDR_UNSPEC, i, 0, // BUG
			                 &context[i]));
		case_barrier(c);
		for (int i = 0; i < 500; i++)
			case_progress(c);
		for (int i = 0; i < MESSAGES; i++)
			case_wait(c, c->main.rx_cq);
		for (int i = 0; i < MESSAGES; i++)
			EXPECT(value[i] == i);
	} else {
		for (int i = 0; i < MESSAGES; i++)
			POST(c, fi_tinject(c->main.ep, &i, sizeof i, c->peer[0], i));
		case_barrier(c);
	}
	return case_finish(c);
}
