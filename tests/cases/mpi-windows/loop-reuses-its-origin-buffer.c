// Every put of the epoch takes its data from one variable, which the loop changes.
// api: mpi
// ranks: 2
// expect: buffer-modified
#include <mpi.h>

int main(int argc, char **argv)
{
	int rank, *cells;
	MPI_Win window;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Win_allocate(16 * sizeof *cells, sizeof *cells, MPI_INFO_NULL, MPI_COMM_WORLD, &cells, &window);
	int square;
	MPI_Win_fence(0, window);
	for (int i = 0; i < 4; i++) {
		square = i * i;
		MPI_Put(&square, 1, MPI_INT, 1 - rank, i, 1, MPI_INT, window); // BUG
	}
	MPI_Win_fence(0, window);
	MPI_Win_free(&window);
	MPI_Finalize();
	return 0;
}
