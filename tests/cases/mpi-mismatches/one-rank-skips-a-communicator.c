// Rank 0 has no use for the copy and skips making it, so its barrier meets the others' MPI_Comm_dup.
// api: mpi
// ranks: 3
// expect: collective-mismatch call
#include <mpi.h>

int main(int argc, char **argv)
{
	int rank;
	MPI_Comm workers;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (rank != 0)
		MPI_Comm_dup(MPI_COMM_WORLD, &workers); // BUG
	MPI_Barrier(MPI_COMM_WORLD);                    // BUG
	return MPI_Finalize();
}
