// Every round starts a send and drops its request without waiting for it or freeing it.
// api: mpi
// ranks: 2
// expect: request-leak
#include <mpi.h>
#include <stdio.h>

enum { ROUNDS = 200, TAG_SWAP = 7 };

int main(int argc, char **argv)
{
	static const int offer = 1;
	int rank, answer, accepted = 0;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	for (int round = 0; round < ROUNDS; round++) {
		MPI_Request dropped;

		MPI_Isend(&offer, 1, MPI_INT, 1 - rank, TAG_SWAP, MPI_COMM_WORLD, &dropped); // BUG
		MPI_Recv(&answer, 1, MPI_INT, 1 - rank, TAG_SWAP, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		accepted += answer;
	}
	if (rank == 0)
		printf("%d swaps, expected %d\n", accepted, ROUNDS);
	MPI_Finalize();
	return 0;
}
