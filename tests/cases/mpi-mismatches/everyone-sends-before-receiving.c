// A hand-written allgather sends everything first, which works only while the blocks are small.
// api: mpi
// ranks: 3
// expect: unsafe-send
#include <mpi.h>
#include <stdio.h>

enum { RANKS = 3, BLOCK = 8 };

int main(int argc, char **argv)
{
	static int blocks[RANKS][BLOCK];
	int rank;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	for (int i = 0; i < BLOCK; i++)
		blocks[rank][i] = rank + 1;
	for (int shift = 1; shift < RANKS; shift++)
		MPI_Send(blocks[rank], BLOCK, MPI_INT, (rank + shift) % RANKS, 0, MPI_COMM_WORLD); // BUG
	for (int shift = 1; shift < RANKS; shift++) {
		int peer = (rank + RANKS - shift) % RANKS;

		MPI_Recv(blocks[peer], BLOCK, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	}
	if (rank == 0)
		printf("sum %d, expected 6\n", blocks[0][0] + blocks[1][0] + blocks[2][0]);
	MPI_Finalize();
	return 0;
}
