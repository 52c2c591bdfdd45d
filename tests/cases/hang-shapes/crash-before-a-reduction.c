// A rank crashes while the others wait for it in a reduction, and the launcher then kills them.
// api: mpi
// ranks: 3
// expect: peer-lost died
#include <mpi.h>
#include <signal.h>

int main(int argc, char **argv)
{
	int rank, total, ready = 0;
	MPI_Request request;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (rank == 1) {
		MPI_Recv(&ready, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		signal(SIGSEGV, SIG_DFL);
		raise(SIGSEGV);
	}
	MPI_Iallreduce(&rank, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request); // BUG
	if (rank == 0)
		MPI_Send(&ready, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	return MPI_Finalize();
}
