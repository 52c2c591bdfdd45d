// Under manual progress, the target of a remote write waits on a socket and never reads its queue.
// api: fabric
// ranks: 2
// expect: deadlock no-progress
// flags: --timeout 12
#include "fabric_case.h"

enum { SIZE = 4096 };

int main(void)
{
	struct fabric_case *c = case_start((struct case_options){.ranks = 2, .caps = FI_RMA});
	static char data[SIZE];
	struct {
		uint64_t address, key;
	} window;
	char finished = 0;

	if (c->rank == 0) {
		struct fid_mr *mr;
		CHECK(fi_mr_reg(c->domain, data, SIZE, FI_REMOTE_WRITE, 0, 1, 0, &mr, NULL));
		window.address = c->info->domain_attr->mr_mode & FI_MR_VIRT_ADDR ? (uintptr_t)data : 0;
		window.key = fi_mr_key(mr);
		case_link_write(c, 1, &window, sizeof window);
		case_link_read_idle(c, 1, &finished, 1);
		EXPECT(case_holds(data, SIZE, 1));
		CHECK(fi_close(&mr->fid));
	} else {
		struct fi_context context;
		case_fill(data, SIZE, 1);
		case_link_read(c, 0, &window, sizeof window);
		struct iovec iov = {data, SIZE};
		struct fi_rma_iov target = {window.address, SIZE, window.key};
		struct fi_msg_rma msg = {.msg_iov = &iov,
		                         .iov_count = 1,
		                         .addr = c->peer[0],
		                         .rma_iov = &target,
		                         .rma_iov_count = 1,
		                         .context = &context};
		POST(c, fi_writemsg(c->main.ep, &msg, FI_DELIVERY_COMPLETE)); // BUG
		case_wait(c, c->main.tx_cq);
		case_link_write(c, 0, &finished, 1);
	}
	return case_finish(c);
}
