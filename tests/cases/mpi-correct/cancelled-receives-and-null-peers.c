// Cancelled receives and traffic with MPI_PROC_NULL look like operations that never matched.
// api: mpi
// ranks: 3
// expect: clean
#include <mpi.h>

enum { TAG_SHIFT = 1, TAG_LATE = 2, TAG_NEVER = 3 };

static int cancel(MPI_Request *request)
{
	int cancelled;
	MPI_Status status;

	MPI_Cancel(request);
	MPI_Wait(request, &status);
	MPI_Test_cancelled(&status, &cancelled);
	return cancelled;
}

int main(int argc, char **argv)
{
	int rank, size, count, in = -1, wrong = 0;
	MPI_Comm comm = MPI_COMM_WORLD;
	MPI_Request request;
	MPI_Status status;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(comm, &rank);
	MPI_Comm_size(comm, &size);
	int left = rank > 0 ? rank - 1 : MPI_PROC_NULL;
	int right = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;

	MPI_Sendrecv(&rank, 1, MPI_INT, right, TAG_SHIFT, &in, 1, MPI_INT, left, TAG_SHIFT, comm, &status);
	MPI_Get_count(&status, MPI_INT, &count);
	wrong |= in != rank - 1 || status.MPI_SOURCE != left || count != (rank > 0);
	wrong |= status.MPI_TAG != (rank > 0 ? TAG_SHIFT : MPI_ANY_TAG);

	MPI_Irecv(&in, 1, MPI_INT, MPI_ANY_SOURCE, TAG_NEVER, comm, &request);
	wrong |= !cancel(&request);

	// A cancelled persistent receive can be restarted and must get the message sent afterwards.
	MPI_Recv_init(&in, 1, MPI_INT, (rank + 1) % size, TAG_LATE, comm, &request);
	MPI_Start(&request);
	wrong |= !cancel(&request);
	MPI_Start(&request);
	MPI_Barrier(comm);
	MPI_Ssend(&rank, 1, MPI_INT, (rank + size - 1) % size, TAG_LATE, comm);
	MPI_Barrier(comm);
	// By now the receive has matched, so this cancellation has to fail.
	wrong |= cancel(&request) || in != (rank + 1) % size;
	MPI_Request_free(&request);
	MPI_Finalize();
	return wrong;
}
