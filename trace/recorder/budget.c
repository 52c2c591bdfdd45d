#include "trace/recorder/budget.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "trace/base/options.h"
#include "trace/base/system.h"
#include "trace/recorder/shim/daemon.h"
#include "trace/schema/ring.h"

enum {
	// A writer in a tight loop fills this in about 25 ms, which outlasts the consumer's wait for a busy processor.
	STREAM_MEMORY = 16 << 20,
	LARGEST_RING = 32 << 20,
	// However many processes a node has, so many more may come.
	LEAST_RINGS_TO_COME = 4,
	LARGEST_PACKET = 1 << 20,
	LEAST_PACKETS = 4,
	MOST_PACKETS = 256,
	LEAST_QUEUE = 32, // packets
	FLIGHT_FILES = 4,
	FLIGHT_FILE_PACKETS = 8,
	LEAST_FLIGHT_STREAM = 64 << 10,
	// A trace is trimmed by whole files. A stream has room for at least so many, and the node for so many
	// large ones.
	STREAM_FILES = 16,
	NODE_FILES = 256,
	SMALLEST_FILE = 16 << 10,
	LARGEST_FILE = 256 << 20,
	NODE_LIMIT = 1 << 30,
	JOB_LIMIT_IN_NODES = 32,
	FREE_SPACE_DIVISOR = 10,
	// The session daemon holds five for a stream, and two for each process.
	DESCRIPTORS_PER_STREAM = 8,
};

static uint64_t power_of_two_within(uint64_t limit)
{
	return limit ? 1ULL << (63 - __builtin_clzll(limit)) : 0;
}

uint64_t mp_default_trace_limit(uint64_t available, double share)
{
	uint64_t of_job = MIN((uint64_t)JOB_LIMIT_IN_NODES * NODE_LIMIT, available / FREE_SPACE_DIVISOR);
	return MAX(MIN(NODE_LIMIT, (uint64_t)(share * (double)of_job)), MP_LEAST_RECORDING);
}

// `ulimit -f` holds for a buffer or a ring too, which is a file in memory with a header.
static uint64_t largest_file_size(void)
{
	struct rlimit file_limit;
	getrlimit(RLIMIT_FSIZE, &file_limit);
	return MIN(LARGEST_FILE, file_limit.rlim_cur / 4 * 3);
}

uint64_t mp_plan_ring(const struct mp_budget *budget, uint32_t rings, uint64_t used)
{
	uint32_t to_come = MAX(budget->streams - MIN(budget->streams, rings), LEAST_RINGS_TO_COME);
	uint64_t share = (MP_NODE_BUFFER_MEMORY - MIN(MP_NODE_BUFFER_MEMORY, used)) / to_come;
	// More than twice what the trace keeps would only delay the state that follows it.
	share = MIN(MIN(share, LARGEST_RING), MIN(2 * budget->history, largest_file_size()));
	return MAX(power_of_two_within(share), MP_SMALLEST_RING);
}

const char *mp_plan_budget(struct mp_budget *budget, uint32_t streams, uint64_t memory, struct mp_trace_size size)
{
	uint64_t page = sysconf(_SC_PAGESIZE);
	uint64_t largest_file = largest_file_size();
	if (largest_file < MP_METADATA_ROOM * 4UL)
		return "the limit on file size (ulimit -f) is too small for the trace buffers";
	uint64_t share = MIN(MIN(MP_NODE_BUFFER_MEMORY, memory) / streams, largest_file);
	*budget = (struct mp_budget){.streams = streams};
	budget->packet_size = MIN(LARGEST_PACKET, power_of_two_within(share / (LEAST_PACKETS + 1)));
	if (budget->packet_size < page)
		return "/dev/shm has too little free space for the trace buffers";
	// LTTng also keeps an index, of 72 bytes for a packet as small as a page.
	uint64_t room = (size.bytes - MIN(size.bytes, MP_METADATA_ROOM)) / 33 * 32;
	uint64_t file_size = room / streams / FLIGHT_FILES;
	if (size.is_flight_recording) {
		budget->files = MAX(FLIGHT_FILES, room / streams / largest_file);
	} else {
		file_size = MIN(room / streams / STREAM_FILES, MAX(room / NODE_FILES, LARGEST_PACKET));
		file_size = power_of_two_within(MAX(file_size, MAX(SMALLEST_FILE, page)));
	}
	budget->file_size = MIN(file_size, largest_file) / page * page;
	if (budget->file_size < page)
		return "--flight-recorder needs at least 128K, and 17K more for each processor";
	// A file is closed when the next packet does not fit, which would leave up to half of it empty.
	uint64_t largest_packet = budget->file_size / (size.is_flight_recording ? FLIGHT_FILE_PACKETS : 1);
	budget->packet_size = MIN(budget->packet_size, MAX(power_of_two_within(largest_packet), page));
	budget->history = size.is_flight_recording
	                          ? (budget->files - 1) * (budget->file_size - budget->packet_size + page)
	                          : room / streams / 2;
	// LTTng allocates one more packet, for the consumer.
	budget->packets = power_of_two_within(MIN(share - budget->packet_size, STREAM_MEMORY) / budget->packet_size);
	budget->packets = MIN(budget->packets, MOST_PACKETS);
	return NULL;
}

const char *mp_plan_private_budget(struct mp_budget *budget, struct mp_trace_size size)
{
	cpu_set_t allowed;
	uint64_t streams = sched_getaffinity(0, sizeof allowed, &allowed) ? get_nprocs() : CPU_COUNT(&allowed);
	struct rlimit descriptors;
	getrlimit(RLIMIT_NOFILE, &descriptors);
	streams = MIN(streams, descriptors.rlim_max / DESCRIPTORS_PER_STREAM);
	uint64_t least_stream = size.is_flight_recording ? LEAST_FLIGHT_STREAM : STREAM_FILES * SMALLEST_FILE;
	streams = MIN(streams, (size.bytes - MIN(size.bytes, MP_METADATA_ROOM)) / least_stream);
	const char *shortage = mp_plan_budget(budget, MAX(streams, 1), UINT64_MAX, size);
	// The rings take the bursts. A small trace has small files, which the consumer is slow to write, so a long
	// queue of packets would delay a state dump by seconds.
	if (!shortage)
		budget->packets = MIN(budget->packets,
		                      MAX(LEAST_QUEUE, power_of_two_within(budget->history / budget->packet_size)));
	return shortage;
}

static uint32_t possible_processors(void)
{
	char list[256]; // such as "0-3,8-11"
	if (mp_read_file(list, sizeof list, MP_POSSIBLE_PROCESSORS) <= 0)
		return get_nprocs_conf();
	const char *last = list + strlen(list);
	while (last > list && last[-1] != '-' && last[-1] != ',')
		last--;
	return strtoul(last, NULL, 10) + 1;
}

const char *mp_plan_shared_budget(struct mp_budget *budget, struct mp_trace_size size)
{
	struct statvfs shared;
	uint64_t free_memory = statvfs("/dev/shm", &shared) ? 0
	                       : shared.f_blocks            ? shared.f_bavail * shared.f_frsize
	                                                    : UINT64_MAX;
	// Three quarters of /dev/shm are left to the job.
	return mp_plan_budget(budget, possible_processors(), free_memory / 4, size);
}
