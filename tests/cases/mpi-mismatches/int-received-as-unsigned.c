// Signed offsets are received as MPI_UNSIGNED, which has the same size and a different meaning.
// api: mpi
// ranks: 2
// expect: type-mismatch
#include <mpi.h>
#include <stdio.h>

enum { COUNT = 3, TAG_OFFSETS = 2 };

int main(int argc, char **argv)
{
	int rank;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (rank == 1) {
		int offsets[COUNT] = {12, -4, 7};

		MPI_Send(offsets, COUNT, MPI_INT, 0, TAG_OFFSETS, MPI_COMM_WORLD); // BUG
	} else {
		unsigned in[COUNT];
		long long total = 0;

		MPI_Recv(in, COUNT, MPI_UNSIGNED, 1, TAG_OFFSETS, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // BUG
		for (int i = 0; i < COUNT; i++)
			total += in[i];
		printf("total %lld, expected 15\n", total);
	}
	MPI_Finalize();
	return 0;
}
