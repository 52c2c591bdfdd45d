// One staging buffer is refilled for the second peer while the first send is still in flight.
// api: mpi
// ranks: 3
// expect: buffer-modified
// flags: --check-buffers
#include <mpi.h>
#include <stdio.h>

enum { COUNT = 1 << 18 };

int main(int argc, char **argv)
{
	static int staging[COUNT];
	int rank;
	MPI_Request sends[2];
	MPI_Status statuses[2];

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (rank == 0) {
		for (int peer = 1; peer <= 2; peer++) {
			for (int i = 0; i < COUNT; i++)
				staging[i] = peer;
			MPI_Isend(staging, COUNT, MPI_INT, peer, 0, MPI_COMM_WORLD, &sends[peer - 1]); // BUG
		}
	}
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == 0)
		MPI_Waitall(2, sends, statuses);
	else
		MPI_Recv(staging, COUNT, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	if (rank == 1)
		printf("last value %d, expected 1\n", staging[COUNT - 1]);
	MPI_Finalize();
	return 0;
}
