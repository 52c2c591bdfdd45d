// Sends, receives and send-receives.
#include "interpose/mpi/observer/requests.h"

// Null if an argument is bad.
static struct mp_host_request *begin_request(struct mp_call *call, enum mp_direction direction,
                                             const struct mp_transfer_arguments *arguments, uint16_t flags)
{
	struct mp_observed op;
	if (!mp_observed_describe(call, direction, arguments, flags, &op))
		return NULL;
	struct mp_host_request *request = mp_host_request_create();
	request->ops[0] = op;
	request->is_persistent = flags & MP_OP_PERSISTENT;
	request->is_active = !request->is_persistent;
	if (request->is_active)
		mp_observed_post(call, request->ops);
	return request;
}

#define BEGIN(name, ...)                                                                                               \
	struct mp_call call = MP_CALL(name);                                                                           \
	if (!MP_HOST_LIKE_ENTRY(name) || !mp_call_begin_on(&call, comm))                                               \
	return MP_FORWARD(&call, name, __VA_ARGS__)
#define TRANSFER(Count, Buffer) Buffer *buffer, Count count, MPI_Datatype type, int rank, int tag, MPI_Comm comm
#define TRANSFER_NAMES buffer, count, type, rank, tag, comm
#define TRANSFER_ARGUMENTS (&(struct mp_transfer_arguments){{buffer, count, type}, rank, tag})

// Returns false if an argument is bad.
static bool begin_blocking(struct mp_call *call, enum mp_direction direction,
                           const struct mp_transfer_arguments *arguments, uint16_t flags, struct mp_observed *op,
                           struct mp_observed_wait *wait)
{
	if (!mp_observed_describe(call, direction, arguments, flags | MP_OP_BLOCKING, op))
		return false;
	mp_observed_post(call, op);
	mp_observed_block(call, wait, op, 1);
	return true;
}

#define SEND(name, plain, Count, Displacement, flags)                                                                  \
	MP_OBSERVED(name, TRANSFER(Count, const void))                                                                 \
	{                                                                                                              \
		BEGIN(name, TRANSFER_NAMES);                                                                           \
		struct mp_observed op;                                                                                 \
		struct mp_observed_wait wait;                                                                          \
		if (!begin_blocking(&call, MP_SENDS, TRANSFER_ARGUMENTS, flags, &op, &wait))                           \
			return mp_call_end(&call);                                                                     \
		return mp_observed_end_blocking(&call, &op, MP_UNLOCKED(name, TRANSFER_NAMES), NULL);                  \
	}

#define RECEIVE(name, plain, Count, Displacement)                                                                      \
	MP_OBSERVED(name, TRANSFER(Count, void), MPI_Status *status)                                                   \
	{                                                                                                              \
		BEGIN(name, TRANSFER_NAMES, status);                                                                   \
		struct mp_observed op;                                                                                 \
		struct mp_observed_wait wait;                                                                          \
		MPI_Status own;                                                                                        \
		status = status == MPI_STATUS_IGNORE ? &own : status;                                                  \
		if (!begin_blocking(&call, MP_RECEIVES, TRANSFER_ARGUMENTS, 0, &op, &wait))                            \
			return mp_call_end(&call);                                                                     \
		return mp_observed_end_blocking(&call, &op, MP_UNLOCKED(name, TRANSFER_NAMES, status), status);        \
	}

#define WITH_REQUEST(name, plain, Count, Displacement, Buffer, direction, flags)                                       \
	MP_OBSERVED(name, TRANSFER(Count, Buffer), MPI_Request *handle)                                                \
	{                                                                                                              \
		BEGIN(name, TRANSFER_NAMES, handle);                                                                   \
		struct mp_host_request *request = begin_request(&call, direction, TRANSFER_ARGUMENTS, flags);          \
		if (!request)                                                                                          \
			return mp_call_end(&call);                                                                     \
		return mp_host_request_hand_out(&call, request, MP_UNLOCKED(name, TRANSFER_NAMES, handle), handle);    \
	}

#define SEND_MODE(blocking, nonblocking, flags)                                                                        \
	MP_BOTH_FORMS(SEND, blocking, flags)                                                                           \
	MP_BOTH_FORMS(WITH_REQUEST, nonblocking, const void, MP_SENDS, flags)                                          \
	MP_BOTH_FORMS(WITH_REQUEST, blocking##_init, const void, MP_SENDS, (flags) | MP_OP_PERSISTENT)

SEND_MODE(Send, Isend, 0)
SEND_MODE(Ssend, Issend, MP_OP_SYNCHRONOUS)
SEND_MODE(Rsend, Irsend, MP_OP_READY)
SEND_MODE(Bsend, Ibsend, MP_OP_BUFFERED)
MP_BOTH_FORMS(RECEIVE, Recv)
MP_BOTH_FORMS(WITH_REQUEST, Irecv, void, MP_RECEIVES, 0)
MP_BOTH_FORMS(WITH_REQUEST, Recv_init, void, MP_RECEIVES, MP_OP_PERSISTENT)

struct exchange {
	struct mp_transfer_arguments receive, send;
	uint16_t send_flags;
};

static bool post_exchange(struct mp_call *call, const struct exchange *exchange, struct mp_observed ops[2])
{
	if (!mp_observed_describe(call, MP_SENDS, &exchange->send, exchange->send_flags, &ops[1]))
		return false;
	if (!mp_observed_describe(call, MP_RECEIVES, &exchange->receive, 0, &ops[0])) {
		mp_observed_release(&ops[1]);
		return false;
	}
	mp_observed_post(call, &ops[0]);
	mp_observed_post(call, &ops[1]);
	return true;
}

static int end_exchange(struct mp_call *call, struct mp_observed ops[2], int result, const MPI_Status *status)
{
	uint64_t ids[2];
	uint32_t count = 0;
	mp_host_wait_end(&mp_mpi.runtime, true);
	for (int i = 0; i < 2; i++) {
		if (ops[i].id)
			ids[count++] = ops[i].id;
		ops[i].is_watched = false;
		mp_observed_end(call, &ops[i], result, status);
		mp_observed_release(&ops[i]);
	}
	if (count)
		MP_EMIT(mp_mpi.runtime.sink, wait_returned, .site = mp_call_site(call), .mode = MP_WAIT_ALL,
		        .ops = {ids, count});
	return mp_observed_return(result);
}

#define EXCHANGE(name, parameters, names, ...)                                                                         \
	MP_OBSERVED(name, MP_UNWRAP parameters, MPI_Comm comm, MPI_Status *status)                                     \
	{                                                                                                              \
		BEGIN(name, MP_UNWRAP names, comm, status);                                                            \
		struct mp_observed ops[2];                                                                             \
		struct mp_observed_wait wait;                                                                          \
		MPI_Status own;                                                                                        \
		status = status == MPI_STATUS_IGNORE ? &own : status;                                                  \
		if (!post_exchange(&call, &(struct exchange){__VA_ARGS__}, ops))                                       \
			return mp_call_end(&call);                                                                     \
		mp_observed_block(&call, &wait, ops, 2);                                                               \
		return end_exchange(&call, ops, MP_UNLOCKED(name, MP_UNWRAP names, comm, status), status);             \
	}

#define EXCHANGE_WITH_REQUEST(name, parameters, names, ...)                                                            \
	MP_OBSERVED(name, MP_UNWRAP parameters, MPI_Comm comm, MPI_Request *handle)                                    \
	{                                                                                                              \
		BEGIN(name, MP_UNWRAP names, comm, handle);                                                            \
		struct mp_observed ops[2];                                                                             \
		if (!post_exchange(&call, &(struct exchange){__VA_ARGS__}, ops))                                       \
			return mp_call_end(&call);                                                                     \
		struct mp_host_request *request = mp_host_request_create();                                            \
		memcpy(request->ops, ops, sizeof ops);                                                                 \
		request->has_no_status = true;                                                                         \
		return mp_host_request_hand_out(&call, request, MP_UNLOCKED(name, MP_UNWRAP names, comm, handle),      \
		                                handle);                                                               \
	}

// clang-format off
#define TWO_BUFFERS(name, plain, Count, Displacement, FORM)                                                            \
	FORM(name, (const void *out, Count out_count, MPI_Datatype out_type, int destination, int out_tag, void *in,   \
		    Count in_count, MPI_Datatype in_type, int source, int in_tag),                                     \
		(out, out_count, out_type, destination, out_tag, in, in_count, in_type, source, in_tag),               \
		{{in, in_count, in_type}, source, in_tag}, {{out, out_count, out_type}, destination, out_tag}, 0)
#define ONE_BUFFER(name, plain, Count, Displacement, FORM)                                                             \
	FORM(name, (void *buffer, Count count, MPI_Datatype type, int destination, int out_tag, int source, int in_tag), \
		(buffer, count, type, destination, out_tag, source, in_tag),                                           \
		{{buffer, count, type}, source, in_tag}, {{buffer, count, type}, destination, out_tag}, MP_OP_BUFFERED)
// clang-format on

MP_BOTH_FORMS(TWO_BUFFERS, Sendrecv, EXCHANGE)
MP_BOTH_FORMS(TWO_BUFFERS, Isendrecv, EXCHANGE_WITH_REQUEST)
MP_BOTH_FORMS(ONE_BUFFER, Sendrecv_replace, EXCHANGE)
MP_BOTH_FORMS(ONE_BUFFER, Isendrecv_replace, EXCHANGE_WITH_REQUEST)
