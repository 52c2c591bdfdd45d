// From the fourth step the sender packs two values per atom while the receiver still expects one.
// api: mpi
// ranks: 2
// expect: truncation
#include <mpi.h>

enum { GHOSTS = 6, STEPS = 5 };

int main(int argc, char **argv)
{
	int rank;
	double packed[2 * GHOSTS] = {0};
	MPI_Request request;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	for (int step = 0; step < STEPS; step++) {
		if (rank == 0) {
			int per_atom = step < 3 ? 1 : 2;

			MPI_Send(packed, per_atom * GHOSTS, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD); // BUG
		} else {
			MPI_Irecv(packed, GHOSTS, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &request); // BUG
			MPI_Wait(&request, MPI_STATUS_IGNORE);
		}
		MPI_Barrier(MPI_COMM_WORLD);
	}
	MPI_Finalize();
	return 0;
}
