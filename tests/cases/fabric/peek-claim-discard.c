// Peeks fail with FI_ENOMSG, one message is claimed and two are thrown away on purpose, none of it a fault.
// api: fabric
// ranks: 2
// expect: clean
#include "fabric_case.h"

enum { CLAIMED = 1, DROPPED_AT_PEEK, DROPPED_AFTER_CLAIM, NEVER_SENT, SIZE = 200 };

static struct fi_cq_err_entry ask(struct fabric_case *c, uint64_t tag, uint64_t flags, void *data,
                                  struct fi_context *context)
{
	struct iovec iov = {data, SIZE};
	struct fi_msg_tagged msg = {.msg_iov = data ? &iov : NULL,
	                            .iov_count = data != NULL,
	                            .addr = FI_ADDR_UNSPEC,
	                            .tag = tag,
	                            .context = context};
	POST(c, fi_trecvmsg(c->main.ep, &msg, flags));
	struct fi_cq_err_entry entry = case_next(c, c->main.rx_cq);
	EXPECT(entry.op_context == context);
	return entry;
}

static void peek_until_found(struct fabric_case *c, uint64_t tag, uint64_t flags, struct fi_context *context)
{
	struct fi_cq_err_entry entry;
	while ((entry = ask(c, tag, FI_PEEK | flags, NULL, context)).err == FI_ENOMSG)
		case_progress(c);
	EXPECT(entry.err == 0 && entry.tag == tag);
	EXPECT((flags & FI_DISCARD) || entry.len == SIZE);
}

static void receive_all(struct fabric_case *c)
{
	struct fi_context claim, probe;
	char data[SIZE] = {0};
	EXPECT(ask(c, NEVER_SENT, FI_PEEK, NULL, &probe).err == FI_ENOMSG);

	peek_until_found(c, CLAIMED, 0, &probe);
	peek_until_found(c, CLAIMED, FI_CLAIM, &claim);
	EXPECT(ask(c, CLAIMED, FI_PEEK, NULL, &probe).err == FI_ENOMSG);
	EXPECT(ask(c, CLAIMED, FI_CLAIM, data, &claim).err == 0);
	EXPECT(case_holds(data, SIZE, CLAIMED));

	peek_until_found(c, DROPPED_AT_PEEK, FI_DISCARD, &probe);
	peek_until_found(c, DROPPED_AFTER_CLAIM, FI_CLAIM, &claim);
	EXPECT(ask(c, DROPPED_AFTER_CLAIM, FI_CLAIM | FI_DISCARD, NULL, &claim).err == 0);
	for (int tag = CLAIMED; tag < NEVER_SENT; tag++)
		EXPECT(ask(c, tag, FI_PEEK, NULL, &probe).err == FI_ENOMSG);
}

int main(void)
{
	struct fabric_case *c = case_start((struct case_options){.ranks = 2, .caps = FI_TAGGED});
	if (c->rank == 0) {
		receive_all(c);
	} else {
		struct fi_context context;
		char data[SIZE];
		for (int tag = CLAIMED; tag < NEVER_SENT; tag++) {
			case_fill(data, SIZE, tag);
			POST(c, fi_tsend(c->main.ep, data, SIZE, NULL, c->peer[0], tag, &context));
			case_wait(c, c->main.tx_cq);
		}
	}
	return case_finish(c);
}
