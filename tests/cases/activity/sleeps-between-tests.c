// A rank tests two requests in turn, with a nap in between, and one of them has the wrong tag.
// api: mpi
// ranks: 2
// expect: deadlock tag-mismatch
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int rank, values[2] = {0}, done[2] = {0};
	MPI_Request requests[2];
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	for (int i = 0; i < 2; i++) {
		if (rank == 0)
			MPI_Irecv(&values[i], 1, MPI_INT, 1, i, MPI_COMM_WORLD, &requests[i]);
		else
			MPI_Send(&values[i], 1, MPI_INT, 0, 2 * i, MPI_COMM_WORLD); // BUG
	}
	while (rank == 0 && !(done[0] && done[1])) {
		for (int i = 0; i < 2; i++)
			MPI_Test(&requests[i], &done[i], MPI_STATUS_IGNORE); // BUG
		usleep(20000);
	}
	return MPI_Finalize();
}
