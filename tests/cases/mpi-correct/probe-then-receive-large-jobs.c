// A client probes for each job, sizes a buffer from the status and receives 2,731,776 bytes.
// api: mpi
// ranks: 2
// expect: clean
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

enum { JOB_BYTES = 2731776, TAG_JOB = 2, TAG_DONE = 3 };

static void serve(int cycle)
{
	char *job = malloc(JOB_BYTES);
	memset(job, cycle, JOB_BYTES);
	MPI_Send(job, JOB_BYTES, MPI_BYTE, 1, TAG_JOB, MPI_COMM_WORLD);
	MPI_Recv(NULL, 0, MPI_BYTE, 1, TAG_DONE, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	free(job);
}

static int work(int cycle)
{
	int bytes;
	MPI_Status status;
	MPI_Probe(0, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
	MPI_Get_elements(&status, MPI_BYTE, &bytes);
	char *job = malloc((size_t)bytes);
	MPI_Recv(job, bytes, MPI_BYTE, 0, status.MPI_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	int wrong = bytes != JOB_BYTES;
	for (int i = 0; i < bytes; i++)
		wrong |= job[i] != (char)cycle;
	MPI_Send(NULL, 0, MPI_BYTE, 0, TAG_DONE, MPI_COMM_WORLD);
	free(job);
	return wrong;
}

// The optional argument is the number of cycles, for runs long enough to cut a link during one.
int main(int argc, char **argv)
{
	int rank, wrong = 0, cycles = argc > 1 ? atoi(argv[1]) : 4;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	for (int cycle = 1; cycle <= cycles; cycle++) {
		if (rank == 0)
			serve(cycle);
		else
			wrong |= work(cycle);
	}
	MPI_Finalize();
	return wrong;
}
