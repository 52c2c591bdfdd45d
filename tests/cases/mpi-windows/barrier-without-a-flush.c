// A barrier and MPI_Win_sync do not complete the put, so the get after them may miss it.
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
	int value = 7;
	MPI_Win_lock_all(0, window);
	if (rank == 1)
		MPI_Put(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, window); // BUG
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Win_sync(window);
	if (rank == 0)
		MPI_Get(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, window); // BUG
	MPI_Win_unlock_all(window);
	MPI_Win_free(&window);
	MPI_Finalize();
	return 0;
}
