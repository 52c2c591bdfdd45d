// A rank that tests for a stop message and sleeps for a moment between slices of its own work is working.
// api: mpi
// ranks: 2
// expect: clean
#include <mpi.h>
#include <time.h>
#include <unistd.h>

static double processor_seconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

int main(int argc, char **argv)
{
	int rank, value = 0, arrived = 0;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (rank == 0) {
		for (double start = MPI_Wtime(); !arrived && MPI_Wtime() - start < 3; usleep(1000)) {
			for (double slice = processor_seconds(); processor_seconds() - slice < 400e-6;)
				;
			MPI_Iprobe(1, 1, MPI_COMM_WORLD, &arrived, MPI_STATUS_IGNORE);
		}
		MPI_Send(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
	} else {
		MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	}
	return MPI_Finalize();
}
