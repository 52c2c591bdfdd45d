// A rank with no cells returns before the reduction and meets it with the next barrier instead.
// api: mpi
// ranks: 4
// expect: collective-mismatch
#include <mpi.h>
#include <stdio.h>

static long count_all_cells(long mine)
{
	long total = 0;

	if (mine == 0)
		return 0;
	MPI_Allreduce(&mine, &total, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD); // BUG
	return total;
}

int main(int argc, char **argv)
{
	const long cells[4] = {40, 35, 0, 25};
	int rank;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	long total = count_all_cells(cells[rank]);

	MPI_Barrier(MPI_COMM_WORLD); // BUG
	if (rank == 0)
		printf("%ld cells, expected 100\n", total);
	MPI_Finalize();
	return 0;
}
