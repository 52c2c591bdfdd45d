// A remote write with immediate data gives the target an entry although it posted no receive.
// api: fabric
// ranks: 2
// expect: clean
#include "fabric_case.h"

enum { SIZE = 100000, OFFSET = 64, NOTICE = 0x5eed };

int main(void)
{
	struct fabric_case *c = case_start((struct case_options){.ranks = 2, .caps = FI_RMA | FI_MSG});
	static char data[OFFSET + SIZE];
	struct {
		uint64_t address, key;
	} window;

	if (c->rank == 0) {
		const uint64_t wanted = FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA;
		struct fid_mr *mr;
		CHECK(fi_mr_reg(c->domain, data, sizeof data, FI_REMOTE_WRITE, 0, 1, 0, &mr, NULL));
		window.address = c->info->domain_attr->mr_mode & FI_MR_VIRT_ADDR ? (uintptr_t)data : 0;
		window.key = fi_mr_key(mr);
		case_link_write(c, 1, &window, sizeof window);

		struct fi_cq_err_entry done = case_wait(c, c->main.rx_cq);
		EXPECT((done.flags & wanted) == wanted);
		EXPECT(done.data == NOTICE && done.op_context == NULL);
		EXPECT(data[OFFSET - 1] == 0 && case_holds(data + OFFSET, SIZE, 1));
		CHECK(fi_close(&mr->fid));
	} else {
		struct fi_context context;
		case_fill(data, SIZE, 1);
		case_link_read(c, 0, &window, sizeof window);
		POST(c, fi_writedata(c->main.ep, data, SIZE, NULL, NOTICE, c->peer[0], window.address + OFFSET,
		                     window.key, &context));
		struct fi_cq_err_entry done = case_wait(c, c->main.tx_cq);
		EXPECT(done.op_context == &context && (done.flags & FI_WRITE));
	}
	return case_finish(c);
}
