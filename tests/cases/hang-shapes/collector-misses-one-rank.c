// A rank skips its send. The later ranks' messages wait with the same tag, and are not to blame.
// api: mpi
// ranks: 5
// expect: deadlock peer-finished
#include <mpi.h>

int main(int argc, char **argv)
{
	int rank, size, value = 0;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	for (int from = 1; rank == 0 && from < size; from++)
		MPI_Recv(&value, 1, MPI_INT, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // BUG
	if (rank != 0 && rank != 2)
		MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
	return MPI_Finalize(); // BUG
}
