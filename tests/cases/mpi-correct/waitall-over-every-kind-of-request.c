// One MPI_Waitall mixes point-to-point, collective, one-sided, generalized and idle requests.
// api: mpi
// ranks: 2
// expect: clean
#include <mpi.h>

enum { RECEIVE, SEND, REDUCE, GET, GENERALIZED, DUPLICATE, INACTIVE, NOTHING, REQUESTS };

static int query(void *state, MPI_Status *status)
{
	(void)state;
	MPI_Status_set_cancelled(status, 0);
	return MPI_Status_set_elements(status, MPI_INT, 3);
}

static int release(void *releases)
{
	++*(int *)releases;
	return MPI_SUCCESS;
}

static int cancel(void *state, int complete)
{
	(void)state, (void)complete;
	return MPI_SUCCESS;
}

int main(int argc, char **argv)
{
	int rank, early, *exposed, got = -1, sum = -1, fetched = -1, unused, count, releases = 0;
	MPI_Request requests[REQUESTS];
	MPI_Status statuses[REQUESTS];
	MPI_Comm world = MPI_COMM_WORLD, copy;
	MPI_Win window;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(world, &rank);
	int peer = 1 - rank;

	MPI_Win_allocate(16, sizeof(int), MPI_INFO_NULL, world, &exposed, &window);
	MPI_Win_lock_all(0, window);
	*exposed = 100 + rank;
	MPI_Win_sync(window);
	MPI_Barrier(world);

	MPI_Irecv(&got, 1, MPI_INT, peer, 6, world, &requests[RECEIVE]);
	MPI_Isend(&rank, 1, MPI_INT, peer, 6, world, &requests[SEND]);
	MPI_Iallreduce(&peer, &sum, 1, MPI_INT, MPI_SUM, world, &requests[REDUCE]);
	MPI_Rget(&fetched, 1, MPI_INT, peer, 0, 1, MPI_INT, window, &requests[GET]);
	MPI_Grequest_start(query, release, cancel, &releases, &requests[GENERALIZED]);
	MPI_Comm_idup(world, &copy, &requests[DUPLICATE]);
	MPI_Recv_init(&unused, 1, MPI_INT, peer, 7, world, &requests[INACTIVE]);
	requests[NOTHING] = MPI_REQUEST_NULL;
	// This has to report "not yet" and leave every request as it is.
	MPI_Testall(REQUESTS, requests, &early, statuses);
	MPI_Grequest_complete(requests[GENERALIZED]);
	MPI_Waitall(REQUESTS, requests, statuses);

	MPI_Get_count(&statuses[GENERALIZED], MPI_INT, &count);
	int wrong = got != peer || sum != 1 || fetched != 100 + peer || count != 3 || releases != 1;

	wrong |= early || statuses[RECEIVE].MPI_SOURCE != peer || statuses[RECEIVE].MPI_TAG != 6;
	for (int i = 0; i < REQUESTS; i++)
		wrong |= (requests[i] == MPI_REQUEST_NULL) == (i == INACTIVE);
	MPI_Request_free(&requests[INACTIVE]);
	MPI_Barrier(copy);
	MPI_Comm_free(&copy);
	MPI_Win_unlock_all(window);
	MPI_Win_free(&window);
	MPI_Finalize();
	return wrong;
}
