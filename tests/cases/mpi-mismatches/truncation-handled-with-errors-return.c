// Oversized messages are truncated on purpose under MPI_ERRORS_RETURN; the run must still exit 0.
// api: mpi
// ranks: 2
// expect: truncation
// exit: 0
#include <mpi.h>

enum { ROOM = 4, LARGE = 1 << 18, GUARD = -7 };

int main(int argc, char **argv)
{
	static int out[LARGE] = {11}, in[LARGE];
	const int counts[3] = {2 * ROOM, LARGE, ROOM};
	int rank, wrong = 0;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
	for (int i = 0; i < 3; i++) {
		if (rank == 0) {
			wrong |= MPI_Send(out, counts[i], MPI_INT, 1, i, MPI_COMM_WORLD) != MPI_SUCCESS; // BUG
			continue;
		}
		in[0] = in[ROOM] = GUARD;
		int error = MPI_Recv(in, ROOM, MPI_INT, 0, i, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // BUG

		MPI_Error_class(error, &error);
		if (counts[i] > ROOM)
			wrong |= error != MPI_ERR_TRUNCATE;
		else
			wrong |= error != MPI_SUCCESS || in[0] != 11;
		wrong |= (in[ROOM] != GUARD) << 1;
	}
	MPI_Finalize();
	return wrong;
}
