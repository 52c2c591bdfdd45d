// A rank that tests for a stop message between slices of its own work is working, however long nothing moves.
// api: mpi
// ranks: 2
// expect: clean
#include <mpi.h>

int main(int argc, char **argv)
{
	int rank, value = 0, arrived = 0;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (rank == 0) {
		for (double start = MPI_Wtime(); !arrived && MPI_Wtime() - start < 3;) {
			for (volatile int step = 0; step < 20000; step++)
				;
			MPI_Iprobe(1, 1, MPI_COMM_WORLD, &arrived, MPI_STATUS_IGNORE);
		}
		MPI_Send(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
	} else {
		MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	}
	return MPI_Finalize();
}
