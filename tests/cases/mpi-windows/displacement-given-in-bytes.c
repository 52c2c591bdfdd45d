// The window counts in doubles, the caller in bytes, so the put lands past the window's end.
// api: mpi
// ranks: 2
// expect: invalid-argument
#include <mpi.h>

enum { CELLS = 16, SLOT = 3 };

int main(int argc, char **argv)
{
	static double cells[8 * CELLS];
	double value = 2.5;
	int rank;
	MPI_Win window;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Win_create(cells, CELLS * sizeof value, sizeof value, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
	MPI_Win_fence(0, window);
	if (rank == 1)
		MPI_Put(&value, 1, MPI_DOUBLE, 0, SLOT * sizeof value, 1, MPI_DOUBLE, window); // BUG
	MPI_Win_fence(0, window);
	MPI_Win_free(&window);
	MPI_Finalize();
	return 0;
}
