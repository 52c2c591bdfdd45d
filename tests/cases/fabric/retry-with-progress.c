// A burst larger than the transmit queue is retried on -FI_EAGAIN with reads of zero entries in between.
// api: fabric
// ranks: 2
// expect: clean
#include "fabric_case.h"

enum { TAG = 1, MESSAGES = 5000 };

int main(void)
{
	struct fabric_case *c = case_start((struct case_options){.ranks = 2, .caps = FI_TAGGED});
	struct fi_context context;
	int value = -1;

	if (c->rank == 0) {
		usleep(200 * 1000);
		for (int i = 0; i <= MESSAGES; i++) {
			POST(c, fi_trecv(c->main.ep, &value, sizeof value, NULL, FI_ADDR_UNSPEC, TAG, 0, &context));
			case_wait(c, c->main.rx_cq);
			EXPECT(value == i);
		}
	} else {
		// This send's entry stays unread during the burst and must not hold progress up.
		const int first = 0;
		POST(c, fi_tsend(c->main.ep, &first, sizeof first, NULL, c->peer[0], TAG, &context));
		for (value = 1; value <= MESSAGES; value++)
			POST(c, fi_tinject(c->main.ep, &value, sizeof value, c->peer[0], TAG));
		EXPECT(case_wait(c, c->main.tx_cq).op_context == &context);
	}
	return case_finish(c);
}
