// Both ranks open their access epoch before they expose their own window.
// api: mpi
// ranks: 2
// expect: deadlock cycle
#include <mpi.h>

int main(int argc, char **argv)
{
	int rank, *cells;
	MPI_Win window;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Win_allocate(16 * sizeof *cells, sizeof *cells, MPI_INFO_NULL, MPI_COMM_WORLD, &cells, &window);
	int other = 1 - rank;
	MPI_Group world, partner;
	MPI_Comm_group(MPI_COMM_WORLD, &world);
	MPI_Group_incl(world, 1, &other, &partner);
	MPI_Win_start(partner, 0, window); // BUG
	MPI_Win_post(partner, 0, window);
	MPI_Put(&rank, 1, MPI_INT, other, 0, 1, MPI_INT, window);
	MPI_Win_complete(window);
	MPI_Win_wait(window);
	MPI_Win_free(&window);
	MPI_Finalize();
	return 0;
}
