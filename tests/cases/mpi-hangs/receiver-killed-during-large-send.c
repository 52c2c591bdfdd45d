// The receiver is killed, as by the out-of-memory killer, while a large send to it is under way.
// api: mpi
// ranks: 2
// expect: peer-lost
#define _POSIX_C_SOURCE 200809L
#include <mpi.h>
#include <signal.h>

enum { COUNT = 1 << 19, FRAMES = 6, FATAL_FRAME = 3 };

int main(int argc, char **argv)
{
	static double pixels[COUNT];
	int rank;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	for (int frame = 0; frame < FRAMES; frame++) {
		if (rank == 0) {
			MPI_Send(pixels, COUNT, MPI_DOUBLE, 1, frame, MPI_COMM_WORLD); // BUG
			continue;
		}
		MPI_Probe(0, frame, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		if (frame == FATAL_FRAME)
			raise(SIGKILL);
		MPI_Recv(pixels, COUNT, MPI_DOUBLE, 0, frame, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	}
	MPI_Finalize();
	return 0;
}
