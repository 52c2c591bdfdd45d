// The put and the get are far apart in time, but shared locks do not order them.
// api: mpi
// ranks: 3
// expect: window-race
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int rank, *cells;
	MPI_Win window;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Win_allocate(16 * sizeof *cells, sizeof *cells, MPI_INFO_NULL, MPI_COMM_WORLD, &cells, &window);
	int value = 7;
	usleep(rank == 2 ? 200000 : 0);
	MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
	if (rank == 1)
		MPI_Put(&value, 1, MPI_INT, 0, 3, 1, MPI_INT, window); // BUG
	if (rank == 2)
		MPI_Get(&value, 1, MPI_INT, 0, 3, 1, MPI_INT, window); // BUG
	MPI_Win_unlock(0, window);
	MPI_Win_free(&window);
	MPI_Finalize();
	return 0;
}
