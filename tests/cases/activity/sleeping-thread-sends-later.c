// Both main threads are blocked, but on each rank another thread has yet to wake and send.
// api: mpi
// ranks: 2
// expect: clean
#include <mpi.h>
#include <pthread.h>
#include <unistd.h>

static int rank;

static void *send_later(void *unused)
{
	sleep(3);
	MPI_Send(&rank, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
	return unused;
}

int main(int argc, char **argv)
{
	int provided, value;
	pthread_t sender;
	MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	pthread_create(&sender, NULL, send_later, NULL);
	MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	pthread_join(sender, NULL);
	MPI_Finalize();
	return value != 1 - rank;
}
