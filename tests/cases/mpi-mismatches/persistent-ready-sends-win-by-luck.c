// Nothing orders a neighbour's receive before the ready send; only the pause makes it come first.
// api: mpi
// ranks: 4
// expect: ready-send-race
#include <mpi.h>
#include <unistd.h>

enum { STEPS = 3, TAG_SHIFT = 1 };

static void shift(MPI_Comm ring, int direction)
{
	int from, to;
	double out = 1, in = 0;
	MPI_Request requests[2];
	MPI_Status statuses[2];
	MPI_Cart_shift(ring, 0, direction, &from, &to);
	MPI_Recv_init(&in, 1, MPI_DOUBLE, from, TAG_SHIFT, ring, &requests[0]);
	MPI_Rsend_init(&out, 1, MPI_DOUBLE, to, TAG_SHIFT, ring, &requests[1]);
	for (int step = 0; step < STEPS; step++) {
		MPI_Start(&requests[0]);
		usleep(100000);
		MPI_Start(&requests[1]); // BUG
		MPI_Waitall(2, requests, statuses);
		out += in;
	}
	MPI_Request_free(&requests[0]);
	MPI_Request_free(&requests[1]);
}

int main(int argc, char **argv)
{
	int size, periodic = 1;
	MPI_Comm ring;
	MPI_Init(&argc, &argv);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	MPI_Cart_create(MPI_COMM_WORLD, 1, &size, &periodic, 0, &ring);
	shift(ring, 1);
	shift(ring, -1);
	MPI_Comm_free(&ring);
	MPI_Finalize();
	return 0;
}
