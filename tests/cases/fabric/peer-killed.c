// The server is killed after taking a request, and the client waits for a reply that cannot come.
// api: fabric
// ranks: 2
// expect: peer-lost
#include "fabric_case.h"

enum { REQUEST = 1, REPLY, SIZE = 224 };

int main(void)
{
	struct fabric_case *c = case_start((struct case_options){.ranks = 2, .caps = FI_TAGGED | FI_DIRECTED_RECV});
	struct fi_context sent, received;
	char request[SIZE] = {0}, reply[SIZE];

	if (c->rank == 0) {
		POST(c, fi_trecv(c->main.ep, reply, SIZE, NULL, c->peer[1], REPLY, 0, &received)); // BUG
		POST(c, fi_tsend(c->main.ep, request, SIZE, NULL, c->peer[1], REQUEST, &sent));
		case_wait(c, c->main.tx_cq);
		case_barrier(c);
		case_wait(c, c->main.rx_cq);
	} else {
		POST(c, fi_trecv(c->main.ep, request, SIZE, NULL, c->peer[0], REQUEST, 0, &received));
		case_wait(c, c->main.rx_cq);
		case_barrier(c);
		raise(SIGKILL);
	}
	return case_finish(c);
}
