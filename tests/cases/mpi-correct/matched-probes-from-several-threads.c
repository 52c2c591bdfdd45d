// Three threads share one sender's stream through MPI_Mprobe; each message is taken exactly once.
// api: mpi
// ranks: 2
// expect: clean
#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { THREADS = 3, JOBS = 30, LONGEST = 50000, TAG_STOP = JOBS };

static atomic_int times_seen[JOBS], wrong;

static int length_of(int job)
{
	return job % 3 == 0 ? LONGEST - job : job;
}

static void *serve(void *unused)
{
	MPI_Message message;
	MPI_Status status;

	do {
		int count;

		MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &message, &status);
		MPI_Get_count(&status, MPI_INT, &count);
		int job = status.MPI_TAG, *data = malloc((count + 1) * sizeof *data);

		MPI_Mrecv(data, count, MPI_INT, &message, MPI_STATUS_IGNORE);
		if (job != TAG_STOP) {
			times_seen[job]++;
			wrong |= count != length_of(job) || data[0] != job || data[count - 1] != job;
		}
		free(data);
	} while (status.MPI_TAG != TAG_STOP);
	return unused;
}

int main(int argc, char **argv)
{
	static int data[LONGEST];
	int rank, provided;
	pthread_t threads[THREADS];

	MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
	if (provided < MPI_THREAD_MULTIPLE)
		MPI_Abort(MPI_COMM_WORLD, 2);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (rank == 0) {
		for (int job = 0; job < JOBS; job++) {
			for (int i = 0; i < length_of(job); i++)
				data[i] = job;
			MPI_Send(data, length_of(job), MPI_INT, 1, job, MPI_COMM_WORLD);
		}
		for (int i = 0; i < THREADS; i++)
			MPI_Send(NULL, 0, MPI_INT, 1, TAG_STOP, MPI_COMM_WORLD);
	} else {
		for (int i = 0; i < THREADS; i++)
			pthread_create(&threads[i], NULL, serve, NULL);
		for (int i = 0; i < THREADS; i++)
			pthread_join(threads[i], NULL);
		for (int job = 0; job < JOBS; job++)
			wrong |= times_seen[job] != 1;
	}
	MPI_Finalize();
	return wrong;
}
