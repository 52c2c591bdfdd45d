// A multi-receive buffer is posted again after its first message, while the provider still owns it.
// api: fabric
// ranks: 2
// expect: multi-recv-misuse
#include "fabric_case.h"

enum { SIZE = 512, PER_BUFFER = 4, MESSAGES = 2 * PER_BUFFER };

static void receive_all(struct fabric_case *c)
{
	static _Alignas(64) char buffer[PER_BUFFER * SIZE];
	struct fi_context context[2];
	struct iovec iov = {buffer, sizeof buffer};
	struct fi_msg msg = {.msg_iov = &iov, .iov_count = 1, .addr = FI_ADDR_UNSPEC, .context = &context[0]};
	POST(c, fi_recvmsg(c->main.ep, &msg, FI_MULTI_RECV));
	const void *first = case_wait(c, c->main.rx_cq).buf;

	msg.context = &context[1];
	POST(c, fi_recvmsg(c->main.ep, &msg, FI_MULTI_RECV)); // BUG
	case_barrier(c);
	for (int received = 1; received < MESSAGES;)
		received += (case_wait(c, c->main.rx_cq).flags & FI_RECV) != 0;
	if (first && !case_holds(first, SIZE, 0))
		puts("the first message was overwritten");
}

static void send_all(struct fabric_case *c)
{
	struct fi_context context;
	char data[SIZE];
	for (int i = 0; i < MESSAGES; i++) {
		case_fill(data, SIZE, i);
		POST(c, fi_send(c->main.ep, data, SIZE, NULL, c->peer[0], &context));
		case_wait(c, c->main.tx_cq);
		if (i == 0)
			case_barrier(c);
	}
}

int main(void)
{
	struct fabric_case *c =
	        case_start((struct case_options){.ranks = 2, .caps = FI_MSG | FI_MULTI_RECV, .min_multi_recv = SIZE});
	if (c->rank == 0)
		receive_all(c);
	else
		send_all(c);
	return case_finish(c);
}
