// A rank that sleeps between polls is not computing, even on a machine where each turn costs it 130 microseconds.
// api: mpi
// ranks: 2
// expect: deadlock tag-mismatch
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
	int rank, value = 0, done = 0;
	MPI_Request request;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (rank == 0)
		MPI_Irecv(&value, 1, MPI_INT, 1, 1, MPI_COMM_WORLD, &request);
	else
		MPI_Send(&value, 1, MPI_INT, 0, 2, MPI_COMM_WORLD); // BUG
	while (rank == 0 && !done) {
		double start = processor_seconds();
		MPI_Test(&request, &done, MPI_STATUS_IGNORE); // BUG
		usleep(2000);
		while (processor_seconds() - start < 130e-6)
			;
	}
	return MPI_Finalize();
}
