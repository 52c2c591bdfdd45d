// Threads communicate, make communicators and end each other's waits at the same time.
#include <pthread.h>

#include "tests/mpi/program.h"

enum { THREADS = 3, ROUNDS = 200, TAG_NEVER = 99 };

static MPI_Comm comms[THREADS];
static MPI_Request doomed;

static void *exchange(void *argument)
{
	MPI_Comm *parent = argument, own;
	int tag = (int)(parent - comms), sum;
	MPI_Comm_dup(*parent, &own);
	for (int round = 0; round < ROUNDS; round++) {
		int value = round, back;
		MPI_Sendrecv(&value, 1, MPI_INT, 1 - rank, tag, &back, 1, MPI_INT, MPI_ANY_SOURCE, tag, WORLD,
		             MPI_STATUS_IGNORE);
		MPI_Allreduce(&back, &sum, 1, MPI_INT, MPI_SUM, own);
		CHECK(sum == 2 * round);
	}
	MPI_Comm_free(&own);
	MPI_Comm_free(parent);
	return NULL;
}

static void *await_cancellation(void *argument)
{
	MPI_Request request = doomed;
	MPI_Status status;
	MPI_Wait(&request, &status);
	MPI_Test_cancelled(&status, argument);
	return NULL;
}

int main(void)
{
	pthread_t waiter, threads[THREADS];
	int is_cancelled = 0;
	start(MPI_THREAD_MULTIPLE);
	MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, TAG_NEVER, WORLD, &doomed);
	pthread_create(&waiter, NULL, await_cancellation, &is_cancelled);
	for (int i = 0; i < THREADS; i++) {
		MPI_Comm_dup(WORLD, &comms[i]);
		pthread_create(&threads[i], NULL, exchange, &comms[i]);
	}
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	MPI_Cancel(&doomed);
	pthread_join(waiter, NULL);
	CHECK(is_cancelled);
	return MPI_Finalize();
}
