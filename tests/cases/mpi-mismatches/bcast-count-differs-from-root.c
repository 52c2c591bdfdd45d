// The root broadcasts the entries it filled while the other ranks ask for the whole table.
// api: mpi
// ranks: 4
// expect: collective-mismatch
#include <mpi.h>
#include <stdio.h>

enum { CAPACITY = 64, FILLED = 48 };

int main(int argc, char **argv)
{
	int rank, count = CAPACITY, table[CAPACITY] = {0};

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (rank == 0) {
		count = FILLED;
		for (int i = 0; i < count; i++)
			table[i] = i + 1;
	}
	MPI_Bcast(table, count, MPI_INT, 0, MPI_COMM_WORLD); // BUG
	if (rank == 3)
		printf("last entry %d, expected %d\n", table[count - 1], FILLED);
	MPI_Finalize();
	return 0;
}
