// The put sends on a value that the get before it need not have brought yet.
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
	int value;
	MPI_Win_fence(0, window);
	MPI_Get(&value, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, window); // BUG
	MPI_Put(&value, 1, MPI_INT, 1 - rank, 1, 1, MPI_INT, window); // BUG
	MPI_Win_fence(0, window);
	MPI_Win_free(&window);
	MPI_Finalize();
	return 0;
}
