// A collector restarts each persistent receive that completes, and waits once more than there are messages.
// api: mpi
// ranks: 3
// expect: deadlock peer-finished
#include <mpi.h>

int main(int argc, char **argv)
{
	int rank, values[2] = {0}, which;
	MPI_Request requests[2];
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (rank == 0) {
		for (int i = 0; i < 2; i++)
			MPI_Recv_init(&values[i], 1, MPI_INT, i + 1, 0, MPI_COMM_WORLD, &requests[i]);
		MPI_Startall(2, requests);
		for (int i = 0; i <= 2; i++) {
			MPI_Waitany(2, requests, &which, MPI_STATUS_IGNORE); // BUG
			MPI_Start(&requests[which]);                         // BUG
		}
	} else {
		MPI_Send(values, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
	}
	return MPI_Finalize(); // BUG
}
