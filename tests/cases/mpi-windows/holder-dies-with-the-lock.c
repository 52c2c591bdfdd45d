// Rank 1 is killed while it holds the lock on rank 0's part, for which rank 2 is waiting.
// api: mpi
// ranks: 3
// expect: peer-lost
#include <mpi.h>
#include <signal.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int rank, *cells;
	MPI_Win window;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Win_allocate(16 * sizeof *cells, sizeof *cells, MPI_INFO_NULL, MPI_COMM_WORLD, &cells, &window);
	if (rank == 1)
		MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window); // BUG
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == 1) {
		usleep(500000);
		raise(SIGKILL);
	} else if (rank == 2) {
		MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window); // BUG
		MPI_Win_unlock(0, window);
	}
	MPI_Win_free(&window);
	MPI_Finalize();
	return 0;
}
