// One rank computes for eight seconds while the rest block, poll and sit in a reduction.
// api: mpi
// ranks: 4
// expect: clean
#define _POSIX_C_SOURCE 200809L
#include <mpi.h>
#include <time.h>

static void compute_for(double seconds)
{
	struct timespec start, now;

	clock_gettime(CLOCK_MONOTONIC, &start);
	do
		clock_gettime(CLOCK_MONOTONIC, &now);
	while ((double)(now.tv_sec - start.tv_sec) + (double)(now.tv_nsec - start.tv_nsec) / 1e9 < seconds);
}

int main(int argc, char **argv)
{
	int rank, value = 0, total, arrived = 0;
	MPI_Request request;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (rank == 0) {
		compute_for(8);
		value = 5;
		MPI_Send(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
	} else if (rank == 1) {
		MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		MPI_Send(&value, 1, MPI_INT, 2, 0, MPI_COMM_WORLD);
	} else if (rank == 2) {
		MPI_Irecv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
		while (!arrived)
			MPI_Test(&request, &arrived, MPI_STATUS_IGNORE);
	}
	MPI_Allreduce(&value, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	MPI_Finalize();
	return total != 15;
}
