// Two groups disagree on a tag, and the receivers probe for any source.
// api: mpi
// ranks: 4
// expect: deadlock tag-mismatch
#include <mpi.h>

int main(int argc, char **argv)
{
	int rank, value = 0;
	MPI_Comm half, bridge;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
	MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - rank % 2, 99, &bridge);
	if (rank % 2)
		MPI_Ssend(&value, 1, MPI_INT, rank / 2, 1, bridge); // BUG
	else
		MPI_Probe(MPI_ANY_SOURCE, 2, bridge, MPI_STATUS_IGNORE); // BUG
	return MPI_Finalize();
}
