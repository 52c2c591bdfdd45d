// Each main thread only joins a worker, and the workers wait for each other. The deadlock is proven without a timeout.
// api: mpi
// ranks: 2
// expect: deadlock cycle
// flags: --hang-timeout 1000
#include <mpi.h>
#include <pthread.h>

static void *exchange(void *unused)
{
	int rank, value;
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // BUG
	MPI_Send(&rank, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
	return unused;
}

int main(int argc, char **argv)
{
	int provided;
	pthread_t worker;
	MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
	pthread_create(&worker, NULL, exchange, NULL);
	pthread_join(worker, NULL);
	return MPI_Finalize();
}
