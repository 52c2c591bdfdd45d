// The two leaders pass different tags to a call that the host library carries out.
// api: mpi
// ranks: 2
// expect: deadlock cycle
#include <mpi.h>

int main(int argc, char **argv)
{
	int rank;
	MPI_Comm bridge;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, 1 - rank, 10 + rank, &bridge); // BUG
	return MPI_Finalize();
}
