// The last rank forwards the stop token to rank 0, which started it and never receives it back.
// api: mpi
// ranks: 3
// expect: lost-message
#include <mpi.h>
#include <stdio.h>

enum { TAG_STOP = 99 };

int main(int argc, char **argv)
{
	int rank, size, hops = 0;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	if (rank != 0)
		MPI_Recv(&hops, 1, MPI_INT, rank - 1, TAG_STOP, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	hops++;
	MPI_Send(&hops, 1, MPI_INT, (rank + 1) % size, TAG_STOP, MPI_COMM_WORLD); // BUG
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == size - 1)
		printf("%d ranks stopped, expected %d\n", hops, size);
	MPI_Finalize();
	return 0;
}
