// One rank receives before a barrier, and its sender sends after it. The other ranks only wait in the barrier.
// api: mpi
// ranks: 4
// expect: deadlock cycle
#include <mpi.h>

int main(int argc, char **argv)
{
	int rank, value = 0;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (rank == 2)
		MPI_Recv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // BUG
	MPI_Barrier(MPI_COMM_WORLD);                                                   // BUG
	if (rank == 1)
		MPI_Send(&value, 1, MPI_INT, 2, 0, MPI_COMM_WORLD);
	return MPI_Finalize();
}
