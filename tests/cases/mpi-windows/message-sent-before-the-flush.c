// Rank 1 tells rank 2 that the data is there before it has flushed its put.
// api: mpi
// ranks: 3
// expect: window-race
#include <mpi.h>
#include <stddef.h>

int main(int argc, char **argv)
{
	int rank, *cells;
	MPI_Win window;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Win_allocate(16 * sizeof *cells, sizeof *cells, MPI_INFO_NULL, MPI_COMM_WORLD, &cells, &window);
	int value = 7;
	MPI_Win_lock_all(0, window);
	if (rank == 1) {
		MPI_Put(&value, 1, MPI_INT, 0, 3, 1, MPI_INT, window); // BUG
		MPI_Win_flush_local(0, window);
		MPI_Send(NULL, 0, MPI_INT, 2, 0, MPI_COMM_WORLD);
		MPI_Win_flush(0, window);
	} else if (rank == 2) {
		MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		MPI_Get(&value, 1, MPI_INT, 0, 3, 1, MPI_INT, window); // BUG
	}
	MPI_Win_unlock_all(window);
	MPI_Win_free(&window);
	MPI_Finalize();
	return 0;
}
