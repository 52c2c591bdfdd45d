// Rank 0 lets rank 2 use its mailbox once it has seen rank 1's byte arrive there.
// api: mpi
// ranks: 3
// expect: clean
#include <mpi.h>
#include <stddef.h>

int main(int argc, char **argv)
{
	int rank, *cells;
	MPI_Win window;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Win_allocate(16 * sizeof *cells, sizeof *cells, MPI_INFO_NULL, MPI_COMM_WORLD, &cells, &window);
	volatile char *mailbox = (char *)cells;
	char letter = (char)rank;
	*mailbox = 0;
	MPI_Win_lock_all(0, window);
	MPI_Barrier(MPI_COMM_WORLD);
	for (int sender = 1; rank == 0 && sender <= 2; sender++) {
		MPI_Send(NULL, 0, MPI_INT, sender, 0, MPI_COMM_WORLD);
		do
			MPI_Win_sync(window);
		while (*mailbox != sender);
	}
	if (rank != 0) {
		MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		MPI_Put(&letter, 1, MPI_CHAR, 0, 0, 1, MPI_CHAR, window);
	}
	MPI_Win_unlock_all(window);
	MPI_Win_free(&window);
	MPI_Finalize();
	return 0;
}
