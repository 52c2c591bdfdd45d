// A halo exchange that hangs: rank 0 makes one local-only update, which uses up a tag, so its later tags are off by
// one.
#include <mpi.h>
#include <stdbool.h>

static int next_tag = 100;

static void update_halo(int rank, int size, bool local_only)
{
	int tag = next_tag++, left = (rank + size - 1) % size, right = (rank + 1) % size;
	double edge = rank, halo[2];
	MPI_Request requests[4];
	if (local_only)
		return;
	MPI_Irecv(&halo[0], 1, MPI_DOUBLE, left, tag, MPI_COMM_WORLD, &requests[0]);
	MPI_Irecv(&halo[1], 1, MPI_DOUBLE, right, tag, MPI_COMM_WORLD, &requests[1]);
	MPI_Isend(&edge, 1, MPI_DOUBLE, right, tag, MPI_COMM_WORLD, &requests[2]);
	MPI_Isend(&edge, 1, MPI_DOUBLE, left, tag, MPI_COMM_WORLD, &requests[3]);
	MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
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
	return MPI_Finalize();
}
