// A library polls MPI_COMM_WORLD for a message that was sent on the communicator it was given.
// api: mpi
// ranks: 3
// expect: deadlock communicator-mismatch
#include <mpi.h>

enum { TAG_PLAN = 12 };

static void share_plan(MPI_Comm comm)
{
	int rank, arrived = 0, plan[3] = {64, 64, 32};

	MPI_Comm_rank(comm, &rank);
	if (rank == 0) {
		MPI_Send(plan, 3, MPI_INT, 1, TAG_PLAN, comm); // BUG
	} else {
		while (!arrived)
			MPI_Iprobe(0, TAG_PLAN, MPI_COMM_WORLD, &arrived, MPI_STATUS_IGNORE); // BUG
		MPI_Recv(plan, 3, MPI_INT, 0, TAG_PLAN, comm, MPI_STATUS_IGNORE);
	}
}

int main(int argc, char **argv)
{
	int rank;
	MPI_Comm solver;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_split(MPI_COMM_WORLD, rank < 2 ? 0 : MPI_UNDEFINED, rank, &solver);
	if (solver != MPI_COMM_NULL) {
		MPI_Comm_set_name(solver, "solver");
		share_plan(solver);
		MPI_Comm_free(&solver);
	}
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Finalize();
	return 0;
}
