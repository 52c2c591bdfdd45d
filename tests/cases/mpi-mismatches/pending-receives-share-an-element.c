// An off-by-one offset makes two pending receives write the same element of the ghost array.
// api: mpi
// ranks: 3
// expect: buffer-overlap
#include <mpi.h>
#include <stdio.h>

enum { WIDTH = 4 };

int main(int argc, char **argv)
{
	int rank;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (rank == 0) {
		int ghosts[2 * WIDTH] = {0}, *next = ghosts;
		MPI_Request receives[2];
		MPI_Status statuses[2];

		for (int peer = 1; peer <= 2; peer++) {
			MPI_Irecv(next, WIDTH, MPI_INT, peer, 0, MPI_COMM_WORLD, &receives[peer - 1]); // BUG
			next += WIDTH - 1;
		}
		MPI_Waitall(2, receives, statuses);
		printf("last ghost %d, expected 2\n", ghosts[2 * WIDTH - 1]);
	} else {
		int edge[WIDTH] = {rank, rank, rank, rank};

		MPI_Send(edge, WIDTH, MPI_INT, 0, 0, MPI_COMM_WORLD);
	}
	MPI_Finalize();
	return 0;
}
