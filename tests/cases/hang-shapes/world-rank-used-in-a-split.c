// The communicator reverses the ranks, and the sender names its receiver by world rank.
// api: mpi
// ranks: 4
// expect: deadlock peer-finished
#include <mpi.h>

int main(int argc, char **argv)
{
	int rank, value = 0;
	MPI_Comm reversed;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
	if (rank == 0)
		MPI_Send(&value, 1, MPI_INT, 1, 5, reversed); // BUG
	if (rank == 1)
		MPI_Recv(&value, 1, MPI_INT, 3, 5, reversed, MPI_STATUS_IGNORE); // BUG
	return MPI_Finalize();
}
