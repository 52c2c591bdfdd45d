// Two neighbours write their edges into one window in the same epoch, and both edges include the corner.
// api: mpi
// ranks: 3
// expect: window-race
#include <mpi.h>

enum { EDGE = 4 };

int main(int argc, char **argv)
{
	int rank, border[2 * EDGE] = {0};
	MPI_Win window;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	int edge[EDGE] = {rank, rank, rank, rank};

	MPI_Win_create(border, sizeof border, sizeof *border, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
	MPI_Win_fence(0, window);
	if (rank == 1)
		MPI_Put(edge, EDGE, MPI_INT, 0, 0, EDGE, MPI_INT, window); // BUG
	if (rank == 2)
		MPI_Put(edge, EDGE, MPI_INT, 0, EDGE - 1, EDGE, MPI_INT, window); // BUG
	MPI_Win_fence(0, window);
	MPI_Win_free(&window);
	MPI_Finalize();
	return 0;
}
