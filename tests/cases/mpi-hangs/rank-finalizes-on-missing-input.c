// Rank 0 cannot load its input and shuts down politely while the others wait for the data.
// api: mpi
// ranks: 3
// expect: deadlock peer-finished
#include <mpi.h>
#include <stdio.h>

enum { TAG_SEED = 1 };

int main(int argc, char **argv)
{
	int rank, size;
	long seed = 0;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	if (rank == 0) {
		FILE *input = fopen("no-such-directory/seed.txt", "r");

		if (!input || fscanf(input, "%ld", &seed) != 1) {
			MPI_Finalize(); // BUG
			fputs("cannot read the seed\n", stderr);
			return 1;
		}
		fclose(input);
		for (int peer = 1; peer < size; peer++)
			MPI_Send(&seed, 1, MPI_LONG, peer, TAG_SEED, MPI_COMM_WORLD);
	} else {
		MPI_Recv(&seed, 1, MPI_LONG, 0, TAG_SEED, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // BUG
	}
	MPI_Finalize();
	return 0;
}
