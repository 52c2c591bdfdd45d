// A wait for a send that is being cancelled returns whatever the receiver does, so it does not count on buffering.
// api: mpi
// ranks: 2
// expect: clean
#include <mpi.h>

enum { TAG_OFFER, TAG_VERDICT };

int main(int argc, char **argv)
{
	int rank, offer = 1, is_cancelled;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (rank == 0) {
		MPI_Request request;
		MPI_Status status;

		MPI_Isend(&offer, 1, MPI_INT, 1, TAG_OFFER, MPI_COMM_WORLD, &request);
		MPI_Cancel(&request);
		MPI_Wait(&request, &status);
		MPI_Test_cancelled(&status, &is_cancelled);
		MPI_Send(&is_cancelled, 1, MPI_INT, 1, TAG_VERDICT, MPI_COMM_WORLD);
	} else {
		MPI_Recv(&is_cancelled, 1, MPI_INT, 0, TAG_VERDICT, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		if (!is_cancelled)
			MPI_Recv(&offer, 1, MPI_INT, 0, TAG_OFFER, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	}
	MPI_Finalize();
	return 0;
}
