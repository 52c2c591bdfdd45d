// One rank adds an int and the other a float to the same cell, which is not atomic.
// api: mpi
// ranks: 2
// expect: window-race
#include <mpi.h>

int main(int argc, char **argv)
{
	int rank, *cells;
	MPI_Win window;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Win_allocate(16 * sizeof *cells, sizeof *cells, MPI_INFO_NULL, MPI_COMM_WORLD, &cells, &window);
	int whole = 1;
	float real = 1;
	MPI_Win_fence(0, window);
	if (rank == 0)
		MPI_Accumulate(&whole, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, window); // BUG
	else
		MPI_Accumulate(&real, 1, MPI_FLOAT, 0, 0, 1, MPI_FLOAT, MPI_SUM, window); // BUG
	MPI_Win_fence(0, window);
	MPI_Win_free(&window);
	MPI_Finalize();
	return 0;
}
