// Two multi-receive buffers are posted at once, and the first must fill up before the second takes anything.
// api: fabric
// ranks: 2
// expect: clean
#include "fabric_case.h"

enum { SIZE = 1024, PER_BUFFER = 8, MESSAGES = 2 * PER_BUFFER };
static _Alignas(64) char buffer[2][PER_BUFFER * SIZE];

static void receive_all(struct fabric_case *c)
{
	struct fi_context context[2];
	int received[2] = {0}, released[2] = {0};
	for (int b = 0; b < 2; b++) {
		struct iovec iov = {buffer[b], sizeof buffer[b]};
		struct fi_msg msg = {.msg_iov = &iov, .iov_count = 1, .addr = FI_ADDR_UNSPEC, .context = &context[b]};
		POST(c, fi_recvmsg(c->main.ep, &msg, FI_MULTI_RECV));
	}
	case_barrier(c);
	while (!released[0] || !released[1]) {
		struct fi_cq_err_entry done = case_wait(c, c->main.rx_cq);
		int b = done.op_context == &context[1];
		EXPECT(done.op_context == &context[b] && !released[b]);
		received[b] += (done.flags & FI_RECV) != 0;
		released[b] = (done.flags & FI_MULTI_RECV) != 0;
	}
	EXPECT(received[0] == PER_BUFFER && received[1] == PER_BUFFER);
	for (int i = 0; i < MESSAGES; i++)
		EXPECT(case_holds(&buffer[i / PER_BUFFER][i % PER_BUFFER * SIZE], SIZE, i));
}

static void send_all(struct fabric_case *c)
{
	struct fi_context context;
	char data[SIZE];
	case_barrier(c);
	for (int i = 0; i < MESSAGES; i++) {
		case_fill(data, SIZE, i);
		POST(c, fi_send(c->main.ep, data, SIZE, NULL, c->peer[0], &context));
		case_wait(c, c->main.tx_cq);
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
