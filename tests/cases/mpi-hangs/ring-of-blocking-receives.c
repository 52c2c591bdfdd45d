// Three solver ranks each wait for a neighbour's address before sending their own.
// api: mpi
// ranks: 4
// expect: deadlock cycle
#include <mpi.h>
#include <stdio.h>

enum { SOLVERS = 3, TAG_ADDRESS = 5, TAG_READY = 6 };

static void connect_ring(int rank)
{
	int next = (rank + 1) % SOLVERS, previous = (rank + SOLVERS - 1) % SOLVERS;
	long mine = 4096L * rank, theirs;

	MPI_Recv(&theirs, 1, MPI_LONG, next, TAG_ADDRESS, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // BUG
	MPI_Send(&mine, 1, MPI_LONG, previous, TAG_ADDRESS, MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
	int rank;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (rank < SOLVERS) {
		connect_ring(rank);
		if (rank == 0)
			MPI_Send(NULL, 0, MPI_INT, SOLVERS, TAG_READY, MPI_COMM_WORLD);
	} else {
		// This rank is stuck behind the cycle but is not part of it.
		MPI_Recv(NULL, 0, MPI_INT, 0, TAG_READY, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		puts("ring connected");
	}
	MPI_Finalize();
	return 0;
}
