// The Wait, Test and Request_get_status families.
#include "interpose/mpi/completion.h"
#include "interpose/mpi/host.h"

// The host calls these on its own requests from inside a file call or a test, when we are already waiting or polling.
static bool is_all_the_hosts(const struct mp_completion *arguments)
{
	if (arguments->count <= 0 || !arguments->handles || mp_request_find(arguments->handles[0]) ||
	    !mp_is_inside_host())
		return false;
	for (int i = 1; i < arguments->count; i++)
		if (mp_request_find(arguments->handles[i]))
			return false;
	return true;
}

static bool begin(const struct mp_completion *arguments)
{
	if (!mp_call_begin())
		return false;
	if (!is_all_the_hosts(arguments))
		return true;
	mp_leave(&mp_mpi.runtime);
	return false;
}

#define COMPLETION(name, parameters, arguments, ...)                                                                   \
	MP_ENTRY(name, MP_UNWRAP parameters)                                                                           \
	{                                                                                                              \
		struct mp_call call = MP_CALL(name);                                                                   \
		const struct mp_completion completion = {__VA_ARGS__};                                                 \
		if (begin(&completion))                                                                                \
			return mp_complete(&call, &completion);                                                        \
		return MP_HOST_LIKE_ENTRY(name) ? MP_HOST_LIKE_ENTRY(name) arguments : mp_call_decline(&call);         \
	}

// clang-format off
#define TEST_ALL(name, patience)                                                                                       \
	COMPLETION(name, (int count, MPI_Request *handles, int *flag, MPI_Status *statuses),                           \
		(count, handles, flag, statuses), MP_ALL, patience, count, handles, statuses, .flag = flag)
#define TEST_ANY(name, patience)                                                                                       \
	COMPLETION(name, (int count, MPI_Request *handles, int *index, int *flag, MPI_Status *status),                 \
		(count, handles, index, flag, status),                                                                 \
		MP_ANY_ONE, patience, count, handles, status, .flag = flag, .indices = index)
#define SOME(name, patience)                                                                                           \
	COMPLETION(name, (int count, MPI_Request *handles, int *index_count, int *indices, MPI_Status *statuses),      \
		(count, handles, index_count, indices, statuses),                                                      \
		MP_SOME, patience, count, handles, statuses, .indices = indices, .index_count = index_count)

COMPLETION(Wait, (MPI_Request *handle, MPI_Status *status), (handle, status),
	MP_ONE, MP_BLOCK, 1, handle, .statuses = status)
COMPLETION(Test, (MPI_Request *handle, int *flag, MPI_Status *status), (handle, flag, status),
	MP_ONE, MP_TEST, 1, handle, status, .flag = flag)
COMPLETION(Request_get_status, (MPI_Request handle, int *flag, MPI_Status *status), (handle, flag, status),
	MP_ONE, MP_PEEK, 1, &handle, status, .flag = flag)

COMPLETION(Waitall, (int count, MPI_Request *handles, MPI_Status *statuses), (count, handles, statuses),
	MP_ALL, MP_BLOCK, count, handles, .statuses = statuses)
TEST_ALL(Testall, MP_TEST)
TEST_ALL(Request_get_status_all, MP_PEEK)

COMPLETION(Waitany, (int count, MPI_Request *handles, int *index, MPI_Status *status), (count, handles, index, status),
	MP_ANY_ONE, MP_BLOCK, count, handles, status, .indices = index)
TEST_ANY(Testany, MP_TEST)
TEST_ANY(Request_get_status_any, MP_PEEK)

SOME(Waitsome, MP_BLOCK)
SOME(Testsome, MP_TEST)
SOME(Request_get_status_some, MP_PEEK)
// clang-format on
