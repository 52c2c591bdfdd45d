// A local-only halo update advances the tag counter on rank 0, so later tags differ by one.
// api: mpi
// ranks: 3
// expect: deadlock tag-mismatch
#include <mpi.h>
#include <stdbool.h>

static int next_tag = 100;

static void update_halo(int rank, int size, bool local_only)
{
	int tag = next_tag++;
	int peer[2] = {(rank + size - 1) % size, (rank + 1) % size};
	double edge[2] = {rank, rank}, halo[2];
	MPI_Request requests[4];
	MPI_Status statuses[4];

	if (local_only)
		return;
	for (int i = 0; i < 2; i++) {
		MPI_Irecv(&halo[i], 1, MPI_DOUBLE, peer[i], tag, MPI_COMM_WORLD, &requests[i]);
		MPI_Isend(&edge[i], 1, MPI_DOUBLE, peer[i], tag, MPI_COMM_WORLD, &requests[2 + i]); // BUG
	}
	MPI_Waitall(4, requests, statuses); // BUG
}

int main(int argc, char **argv)
{
	int rank, size;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	for (int step = 0; step < 10; step++) {
		if (step == 7 && rank == 0)
			update_halo(rank, size, true);
		update_halo(rank, size, false);
	}
	MPI_Finalize();
	return 0;
}
