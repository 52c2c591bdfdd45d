// Each rank holds its own window's lock while it asks for its neighbour's.
// api: mpi
// ranks: 2
// expect: deadlock cycle
#include <mpi.h>

int main(int argc, char **argv)
{
	int rank, *balance, amount = 5;
	MPI_Win window;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Win_allocate(4 * sizeof *balance, sizeof *balance, MPI_INFO_NULL, MPI_COMM_WORLD, &balance, &window);
	MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
	*balance = 100 - amount;
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1 - rank, 0, window); // BUG
	MPI_Accumulate(&amount, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, MPI_SUM, window);
	MPI_Win_unlock(1 - rank, window);
	MPI_Win_unlock(rank, window);
	MPI_Win_free(&window);
	MPI_Finalize();
	return 0;
}
