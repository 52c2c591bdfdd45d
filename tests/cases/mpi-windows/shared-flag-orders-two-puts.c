// The second put waits for a flag that the first one's rank sets by a plain store.
// api: mpi
// ranks: 2
// expect: clean
#include <mpi.h>

int main(int argc, char **argv)
{
	int rank, *cells;
	MPI_Win window;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Win_allocate_shared(16 * sizeof *cells, sizeof *cells, MPI_INFO_NULL, MPI_COMM_WORLD, &cells, &window);
	MPI_Aint size;
	int unit, *first;
	MPI_Win_shared_query(window, 0, &size, &unit, &first);
	volatile int *flag = first;
	*cells = 0;
	MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
	MPI_Barrier(MPI_COMM_WORLD);
	while (rank && !*flag)
		MPI_Win_sync(window);
	MPI_Put(&rank, 1, MPI_INT, 0, 1, 1, MPI_INT, window);
	MPI_Win_flush(0, window);
	*flag = 1;
	MPI_Win_sync(window);
	MPI_Win_unlock_all(window);
	MPI_Win_free(&window);
	MPI_Finalize();
	return 0;
}
