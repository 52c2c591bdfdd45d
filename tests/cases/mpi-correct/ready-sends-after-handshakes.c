// Ready sends are made safe by a token, a relayed token, a synchronous send and a barrier.
// api: mpi
// ranks: 3
// expect: clean
#include <mpi.h>
#include <stddef.h>

enum { SENDER, RECEIVER, RELAY };
enum { DIRECT, RELAYED, SYNCHRONOUS, BARRIER, HANDSHAKES };
enum { TAG_DATA = 1, TAG_TOKEN = 2 };

static void pass_token(int rank, int from, int to)
{
	if (rank == from)
		MPI_Ssend(NULL, 0, MPI_INT, to, TAG_TOKEN, MPI_COMM_WORLD);
	if (rank == to)
		MPI_Recv(NULL, 0, MPI_INT, from, TAG_TOKEN, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void shake_hands(int rank, int how)
{
	if (how == DIRECT) {
		pass_token(rank, RECEIVER, SENDER);
	} else if (how == RELAYED) {
		pass_token(rank, RECEIVER, RELAY);
		pass_token(rank, RELAY, SENDER);
	} else if (how == SYNCHRONOUS) {
		// The token goes forwards; its completion proves the receiver has got this far.
		pass_token(rank, SENDER, RECEIVER);
	} else {
		MPI_Barrier(MPI_COMM_WORLD);
	}
}

int main(int argc, char **argv)
{
	int rank, value = -1, wrong = 0;
	MPI_Request request = MPI_REQUEST_NULL;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (rank == RECEIVER)
		MPI_Recv_init(&value, 1, MPI_INT, SENDER, TAG_DATA, MPI_COMM_WORLD, &request);
	for (int round = 0; round < 3 * HANDSHAKES; round++) {
		if (rank == RECEIVER)
			MPI_Start(&request);
		shake_hands(rank, round % HANDSHAKES);
		if (rank == SENDER)
			MPI_Rsend(&round, 1, MPI_INT, RECEIVER, TAG_DATA, MPI_COMM_WORLD);
		if (rank == RECEIVER) {
			MPI_Wait(&request, MPI_STATUS_IGNORE);
			wrong |= value != round;
		}
	}
	if (rank == RECEIVER)
		MPI_Request_free(&request);
	MPI_Finalize();
	return wrong;
}
