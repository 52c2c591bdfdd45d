// The payload is received from any source, so it can be filed under another rank's header.
// api: mpi
// ranks: 3
// expect: message-race
#define _POSIX_C_SOURCE 200809L
#include <mpi.h>
#include <stdio.h>
#include <time.h>

enum { TAG_HEADER = 1, TAG_DATA = 2 };

int main(int argc, char **argv)
{
	int rank, slot;
	double tiles[3] = {0};
	MPI_Comm comm = MPI_COMM_WORLD;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(comm, &rank);
	if (rank == 0) {
		for (int peer = 1; peer <= 2; peer++) {
			MPI_Recv(&slot, 1, MPI_INT, peer, TAG_HEADER, comm, MPI_STATUS_IGNORE);
			double *tile = &tiles[slot];

			MPI_Recv(tile, 1, MPI_DOUBLE, MPI_ANY_SOURCE, TAG_DATA, comm, MPI_STATUS_IGNORE); // BUG
		}
		printf("tiles %g and %g, expected 10 and 20\n", tiles[1], tiles[2]);
	} else {
		double tile = 10.0 * rank;
		MPI_Request sends[2];
		MPI_Status statuses[2];

		MPI_Isend(&rank, 1, MPI_INT, 0, TAG_HEADER, comm, &sends[0]);
		if (rank == 1)
			nanosleep(&(struct timespec){.tv_nsec = 300000000}, NULL);
		MPI_Isend(&tile, 1, MPI_DOUBLE, 0, TAG_DATA, comm, &sends[1]);
		MPI_Waitall(2, sends, statuses);
	}
	MPI_Finalize();
	return 0;
}
