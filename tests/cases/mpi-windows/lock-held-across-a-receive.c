// Rank 0 keeps its lock while it waits for a message that rank 1 sends only after taking that lock.
// api: mpi
// ranks: 3
// expect: deadlock cycle
#include <mpi.h>
#include <stddef.h>

int main(int argc, char **argv)
{
	int rank, *cells;
	MPI_Win window;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Win_allocate(16 * sizeof *cells, sizeof *cells, MPI_INFO_NULL, MPI_COMM_WORLD, &cells, &window);
	if (rank == 0)
		MPI_Win_lock_all(0, window); // BUG
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == 0) {
		MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // BUG
		MPI_Win_unlock_all(window);
	} else if (rank == 1) {
		MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, window); // BUG
		MPI_Win_unlock(2, window);
		MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
	}
	MPI_Win_free(&window);
	MPI_Finalize();
	return 0;
}
