// Three senders mix small and large messages into one multi-receive buffer that is reposted on each release.
// api: fabric
// ranks: 4
// expect: clean
#include "fabric_case.h"

enum { RANKS = 4, MESSAGES = 24, LARGEST = 300000, CAPACITY = 3 * LARGEST };
static const size_t SIZES[] = {8, LARGEST, 64, 20000, 1000, 8};
static char buffer[CAPACITY];

static size_t size_of(unsigned id)
{
	return SIZES[id % (sizeof SIZES / sizeof *SIZES)];
}

static void post_buffer(struct fabric_case *c, struct fi_context *context)
{
	struct iovec iov = {buffer, CAPACITY};
	struct fi_msg msg = {.msg_iov = &iov, .iov_count = 1, .addr = FI_ADDR_UNSPEC, .context = context};
	memset(buffer, 0, CAPACITY);
	POST(c, fi_recvmsg(c->main.ep, &msg, FI_MULTI_RECV));
}

static void receive_all(struct fabric_case *c)
{
	// Each posting has its own context, so an entry that trails its buffer's release shows up.
	static struct fi_context postings[RANKS * MESSAGES];
	struct fi_context *current = postings;
	bool seen[RANKS * MESSAGES] = {false};
	post_buffer(c, current);
	for (int left = (RANKS - 1) * MESSAGES; left > 0;) {
		struct fi_cq_err_entry done = case_wait(c, c->main.rx_cq);
		EXPECT(done.op_context == current);
		if (done.flags & FI_RECV) {
			const char *at = done.buf;
			unsigned id;
			EXPECT(at >= buffer && at + done.len <= buffer + CAPACITY);
			memcpy(&id, at, sizeof id);
			EXPECT(id < RANKS * MESSAGES && !seen[id] && done.len == size_of(id));
			EXPECT(case_holds(at + sizeof id, done.len - sizeof id, id));
			seen[id] = true;
			left--;
		}
		if (done.flags & FI_MULTI_RECV)
			post_buffer(c, ++current);
	}
}

static void send_all(struct fabric_case *c)
{
	static char data[MESSAGES][LARGEST];
	static struct fi_context context[MESSAGES];
	for (unsigned i = 0; i < MESSAGES; i++) {
		unsigned id = c->rank * MESSAGES + i;
		memcpy(data[i], &id, sizeof id);
		case_fill(data[i] + sizeof id, size_of(id) - sizeof id, id);
		POST(c, fi_send(c->main.ep, data[i], size_of(id), NULL, c->peer[0], &context[i]));
	}
	for (int i = 0; i < MESSAGES; i++)
		case_wait(c, c->main.tx_cq);
}

int main(void)
{
	struct fabric_case *c = case_start(
	        (struct case_options){.ranks = RANKS, .caps = FI_MSG | FI_MULTI_RECV, .min_multi_recv = LARGEST});
	if (c->rank == 0)
		receive_all(c);
	else
		send_all(c);
	return case_finish(c);
}
