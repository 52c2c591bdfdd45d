// Shared set-up for the libfabric cases. Include it before any other header.
//
// case_start() forks the peers, opens one FI_EP_RDM endpoint in each process and swaps
// the endpoint names over socket pairs. FI_PROVIDER picks the provider (default: tcp).
// Exit status: 0 passed, 1 wrong result or failed call, 77 no provider has what the case needs.
#ifndef FABRIC_CASE_H
#define FABRIC_CASE_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

enum { CASE_MAX_RANKS = 8, CASE_NAME_SIZE = 256, CASE_SKIPPED = 77 };

struct case_options {
	int ranks;
	uint64_t caps;
	uint64_t tx_bind_flags; // added when the transmit queue is bound
	size_t min_multi_recv;  // 0 keeps the provider's default
	size_t cq_size;         // 0 keeps the provider's default
	bool counters;          // bind a send counter and a receive counter
	bool opaque_contexts;   // do not offer the FI_CONTEXT mode
	bool unmanaged;         // ask for FI_RM_DISABLED
};

struct case_endpoint {
	struct fid_ep *ep;
	struct fid_cq *tx_cq, *rx_cq;
	struct fid_cntr *tx_counter, *rx_counter;
};

struct fabric_case {
	struct case_options options;
	int rank;
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct case_endpoint main;   // opened by case_start()
	struct case_endpoint sender; // opened by case_open_sender()
	fi_addr_t peer[CASE_MAX_RANKS];
	int link[CASE_MAX_RANKS]; // rank 0 has one to each child; a child has link[0]
	pid_t child[CASE_MAX_RANKS];
};

static inline _Noreturn void case_fail(const char *file, int line, const char *what, const char *why)
{
	fprintf(stderr, "%s:%d: %s: %s\n", file, line, what, why);
	exit(1);
}

// Fails the case unless the condition holds.
#define EXPECT(condition) ((condition) ? (void)0 : case_fail(__FILE__, __LINE__, #condition, "does not hold"))

// Fails the case if a libfabric call returns an error.
#define CHECK(call)                                                                                                    \
	do {                                                                                                           \
		ssize_t checked_ = (call);                                                                             \
		if (checked_ < 0)                                                                                      \
			case_fail(__FILE__, __LINE__, #call, fi_strerror((int)-checked_));                             \
	} while (0)

// Posts an operation, driving progress for as long as the provider says to try again.
#define POST(c, call)                                                                                                  \
	do {                                                                                                           \
		ssize_t posted_;                                                                                       \
		while ((posted_ = (call)) == -FI_EAGAIN)                                                               \
			case_progress(c);                                                                              \
		if (posted_ < 0)                                                                                       \
			case_fail(__FILE__, __LINE__, #call, fi_strerror((int)-posted_));                              \
	} while (0)

// Gives up the processor briefly, so that a hung case does not hold a core.
static inline void case_pause(void)
{
	usleep(50);
}

// Drives progress without taking any completion.
static inline void case_progress(struct fabric_case *c)
{
	struct fid_cq *queues[] = {c->main.tx_cq, c->main.rx_cq, c->sender.tx_cq};
	for (size_t i = 0; i < sizeof queues / sizeof *queues; i++)
		if (queues[i])
			fi_cq_read(queues[i], NULL, 0);
	case_pause();
}

// Waits for the next entry of a queue. Its err field is 0 if the operation succeeded.
static inline struct fi_cq_err_entry case_next(struct fabric_case *c, struct fid_cq *cq)
{
	struct fi_cq_tagged_entry done;
	ssize_t count;
	while ((count = fi_cq_read(cq, &done, 1)) == -FI_EAGAIN)
		case_progress(c);
	if (count == -FI_EAVAIL) {
		struct fi_cq_err_entry failed = {0};
		CHECK(fi_cq_readerr(cq, &failed, 0));
		return failed;
	}
	CHECK(count);
	return (struct fi_cq_err_entry){.op_context = done.op_context,
	                                .flags = done.flags,
	                                .len = done.len,
	                                .buf = done.buf,
	                                .data = done.data,
	                                .tag = done.tag};
}

// Waits for the next entry of a queue and fails the case if it is an error.
static inline struct fi_cq_err_entry case_wait(struct fabric_case *c, struct fid_cq *cq)
{
	struct fi_cq_err_entry entry = case_next(c, cq);
	if (entry.err)
		case_fail(__FILE__, __LINE__, "completion", fi_strerror(entry.err));
	return entry;
}

static inline void case_link_write(struct fabric_case *c, int rank, const void *data, size_t size)
{
	EXPECT(send(c->link[rank], data, size, MSG_NOSIGNAL) == (ssize_t)size);
}

// Reads one record from a socket pair, making no libfabric call while it waits.
static inline void case_link_read_idle(struct fabric_case *c, int rank, void *data, size_t size)
{
	ssize_t count;
	do
		count = recv(c->link[rank], data, size, 0);
	while (count < 0 && errno == EINTR);
	if (count != (ssize_t)size)
		case_fail(__FILE__, __LINE__, "socket pair", "the peer has gone");
}

// Reads one record from a socket pair, driving progress while it waits.
static inline void case_link_read(struct fabric_case *c, int rank, void *data, size_t size)
{
	struct pollfd link = {.fd = c->link[rank], .events = POLLIN};
	while (poll(&link, 1, 0) <= 0)
		case_progress(c);
	case_link_read_idle(c, rank, data, size);
}

// Gathers size bytes from every rank into all, without using the fabric.
static inline void case_allgather(struct fabric_case *c, const void *mine, void *all, size_t size)
{
	size_t total = size * (size_t)c->options.ranks;
	if (c->rank != 0) {
		case_link_write(c, 0, mine, size);
		case_link_read(c, 0, all, total);
		return;
	}
	memcpy(all, mine, size);
	for (int rank = 1; rank < c->options.ranks; rank++)
		case_link_read(c, rank, (char *)all + size * (size_t)rank, size);
	for (int rank = 1; rank < c->options.ranks; rank++)
		case_link_write(c, rank, all, total);
}

static inline void case_barrier(struct fabric_case *c)
{
	char mine = 0, all[CASE_MAX_RANKS];
	case_allgather(c, &mine, all, 1);
}

// Inserts every rank's name for this endpoint into the address vector. All ranks call it.
// Names go in exactly as fi_getname() gave them, which is also what shm expects of strings.
static inline void case_publish(struct fabric_case *c, struct fid_ep *ep, fi_addr_t *addresses)
{
	_Alignas(8) char mine[CASE_NAME_SIZE] = {0}, names[CASE_MAX_RANKS][CASE_NAME_SIZE];
	size_t size = sizeof mine;
	CHECK(fi_getname(&ep->fid, mine, &size));
	case_allgather(c, mine, names, sizeof mine);
	for (int rank = 0; rank < c->options.ranks; rank++)
		EXPECT(fi_av_insert(c->av, names[rank], 1, &addresses[rank], 0, NULL) == 1);
	case_barrier(c);
}

static inline struct case_endpoint case_open_endpoint(struct fabric_case *c, struct fi_info *info)
{
	const struct case_options *options = &c->options;
	struct fi_cq_attr cq_attr = {.format = FI_CQ_FORMAT_TAGGED, .size = options->cq_size};
	struct case_endpoint e = {0};
	CHECK(fi_endpoint(c->domain, info, &e.ep, NULL));
	CHECK(fi_cq_open(c->domain, &cq_attr, &e.tx_cq, NULL));
	CHECK(fi_cq_open(c->domain, &cq_attr, &e.rx_cq, NULL));
	CHECK(fi_ep_bind(e.ep, &c->av->fid, 0));
	CHECK(fi_ep_bind(e.ep, &e.tx_cq->fid, FI_TRANSMIT | options->tx_bind_flags));
	CHECK(fi_ep_bind(e.ep, &e.rx_cq->fid, FI_RECV));
	if (options->counters) {
		struct fi_cntr_attr attr = {.events = FI_CNTR_EVENTS_COMP, .wait_obj = FI_WAIT_UNSPEC};
		CHECK(fi_cntr_open(c->domain, &attr, &e.tx_counter, NULL));
		CHECK(fi_cntr_open(c->domain, &attr, &e.rx_counter, NULL));
		CHECK(fi_ep_bind(e.ep, &e.tx_counter->fid, FI_SEND));
		CHECK(fi_ep_bind(e.ep, &e.rx_counter->fid, FI_RECV));
	}
	if (options->min_multi_recv)
		CHECK(fi_setopt(&e.ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &options->min_multi_recv,
		                sizeof options->min_multi_recv));
	CHECK(fi_enable(e.ep));
	return e;
}

static inline struct fi_info *case_getinfo(const struct case_options *options, uint64_t caps)
{
	struct fi_info *hints = fi_allocinfo(), *info;
	EXPECT(hints != NULL);
	hints->caps = caps;
	hints->mode = options->opaque_contexts ? 0 : FI_CONTEXT;
	hints->ep_attr->type = FI_EP_RDM;
	hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
	hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
	hints->domain_attr->resource_mgmt = options->unmanaged ? FI_RM_DISABLED : FI_RM_ENABLED;
	hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
	int status = fi_getinfo(FI_VERSION(1, 9), NULL, NULL, 0, hints, &info);
	fi_freeinfo(hints);
	if (status == -FI_ENODATA) {
		fprintf(stderr, "no provider offers what this case needs\n");
		exit(CASE_SKIPPED);
	}
	CHECK(status);
	return info;
}

// Opens a second endpoint that can only send. Its name is not published.
static inline void case_open_sender(struct fabric_case *c)
{
	struct fi_info *info = case_getinfo(&c->options, FI_TAGGED | FI_SEND);
	c->sender = case_open_endpoint(c, info);
	fi_freeinfo(info);
}

// Forks ranks 1 and up. The kernel kills them if rank 0 ends first.
static inline void case_fork(struct fabric_case *c)
{
	pid_t parent = getpid();
	for (int rank = 1; rank < c->options.ranks; rank++) {
		int pair[2];
		EXPECT(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair) == 0);
		c->child[rank] = fork();
		EXPECT(c->child[rank] >= 0);
		c->link[rank] = pair[0];
		if (c->child[rank] == 0) {
			EXPECT(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
			if (getppid() != parent)
				_exit(1);
			for (int earlier = 1; earlier <= rank; earlier++)
				close(c->link[earlier]);
			c->link[0] = pair[1];
			c->rank = rank;
			return;
		}
		close(pair[1]);
	}
}

static inline struct fabric_case *case_start(struct case_options options)
{
	static struct fabric_case state;
	struct fabric_case *c = &state;
	EXPECT(options.ranks >= 1 && options.ranks <= CASE_MAX_RANKS);
	c->options = options;
	setenv("FI_PROVIDER", "tcp", 0);
	setenv("FI_TCP_IFACE", "lo", 0);
	setenv("FI_NET_IFACE", "lo", 0);
	case_fork(c);

	struct fi_av_attr av_attr = {.type = FI_AV_TABLE, .count = 2 * CASE_MAX_RANKS};
	c->info = case_getinfo(&options, options.caps);
	CHECK(fi_fabric(c->info->fabric_attr, &c->fabric, NULL));
	CHECK(fi_domain(c->fabric, c->info, &c->domain, NULL));
	CHECK(fi_av_open(c->domain, &av_attr, &c->av, NULL));
	c->main = case_open_endpoint(c, c->info);
	case_publish(c, c->main.ep, c->peer);
	return c;
}

static inline void case_close_endpoint(struct case_endpoint *e)
{
	if (!e->ep)
		return;
	CHECK(fi_close(&e->ep->fid));
	CHECK(fi_close(&e->tx_cq->fid));
	CHECK(fi_close(&e->rx_cq->fid));
	if (e->tx_counter) {
		CHECK(fi_close(&e->tx_counter->fid));
		CHECK(fi_close(&e->rx_counter->fid));
	}
}

// Waits for every rank, closes everything and returns the exit status for main().
static inline int case_finish(struct fabric_case *c)
{
	case_barrier(c);
	case_close_endpoint(&c->sender);
	case_close_endpoint(&c->main);
	CHECK(fi_close(&c->av->fid));
	CHECK(fi_close(&c->domain->fid));
	CHECK(fi_close(&c->fabric->fid));
	fi_freeinfo(c->info);
	int failed = 0;
	for (int rank = 1; c->rank == 0 && rank < c->options.ranks; rank++) {
		int status;
		failed |= waitpid(c->child[rank], &status, 0) < 0 || status != 0;
	}
	return failed;
}

static inline unsigned char case_pattern(size_t offset, unsigned seed)
{
	return (unsigned char)(offset % 251 + offset / 251 + seed * 37);
}

static inline void case_fill(void *buffer, size_t size, unsigned seed)
{
	for (size_t i = 0; i < size; i++)
		((unsigned char *)buffer)[i] = case_pattern(i, seed);
}

// Tells whether the buffer holds what case_fill() writes for this seed.
static inline bool case_holds(const void *buffer, size_t size, unsigned seed)
{
	for (size_t i = 0; i < size; i++)
		if (((const unsigned char *)buffer)[i] != case_pattern(i, seed))
			return false;
	return true;
}

#endif
