// The master counts itself among the workers, so it waits for a result too many and never tells them to stop.
// api: mpi
// ranks: 4
// expect: deadlock cycle
#include <mpi.h>

enum { RESULT, STOP };

int main(int argc, char **argv)
{
	int rank, size, value = 0;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	if (rank == 0) {
		for (int i = 0; i < size; i++)
			MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, RESULT, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // BUG
		for (int worker = 1; worker < size; worker++)
			MPI_Send(&value, 1, MPI_INT, worker, STOP, MPI_COMM_WORLD);
	} else {
		MPI_Send(&value, 1, MPI_INT, 0, RESULT, MPI_COMM_WORLD);
		MPI_Recv(&value, 1, MPI_INT, 0, STOP, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // BUG
	}
	return MPI_Finalize();
}
