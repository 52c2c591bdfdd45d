// Every ready send here is safe, though seldom through a plain message from its own receive's poster.
// api: mpi
// ranks: 3
// expect: clean
#include <mpi.h>
#include <stddef.h>

enum { RECEIVER, FIRST, SECOND };
enum { DATA = 1, TOKEN };

static int rank, values[2], out;
static MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};

static void pass_token(int from, int to)
{
	if (rank == from)
		MPI_Send(NULL, 0, MPI_INT, to, TOKEN, MPI_COMM_WORLD);
	if (rank == to)
		MPI_Recv(NULL, 0, MPI_INT, from, TOKEN, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void post(int slot, int source)
{
	if (rank == RECEIVER)
		MPI_Irecv(&values[slot], 1, MPI_INT, source, DATA, MPI_COMM_WORLD, &requests[slot]);
}

static void send_from(int sender)
{
	if (rank == sender)
		MPI_Rsend(&out, 1, MPI_INT, RECEIVER, DATA, MPI_COMM_WORLD);
}

static void complete(void)
{
	MPI_Status statuses[2];
	MPI_Waitall(2, requests, statuses);
}

// The first sender knows only of the first receive, which the second sender's message may take.
static void share_credits(void)
{
	post(0, MPI_ANY_SOURCE);
	pass_token(RECEIVER, FIRST);
	post(1, MPI_ANY_SOURCE);
	pass_token(RECEIVER, SECOND);
	for (double start = MPI_Wtime(); rank == FIRST && MPI_Wtime() < start + 0.1;)
		continue;
	send_from(FIRST);
	send_from(SECOND);
	complete();
}

static void use_probe(void)
{
	post(0, FIRST);
	if (rank == RECEIVER)
		MPI_Send(NULL, 0, MPI_INT, FIRST, TOKEN, MPI_COMM_WORLD);
	if (rank == FIRST) {
		MPI_Probe(RECEIVER, TOKEN, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		send_from(FIRST);
		MPI_Recv(NULL, 0, MPI_INT, RECEIVER, TOKEN, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	}
	complete();
}

static void use_collectives(void)
{
	int in[3], counts[3] = {1, 0, 0}, places[3] = {0};
	MPI_Comm half, between, line;
	MPI_Comm_split(MPI_COMM_WORLD, rank == RECEIVER, rank, &half);
	MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, rank == RECEIVER ? FIRST : RECEIVER, 9, &between);
	MPI_Cart_create(MPI_COMM_WORLD, 1, (int[]){3}, (int[]){0}, 0, &line);
	for (int way = 0; way < 6; way++) {
		post(0, FIRST);
		if (way == 0)
			MPI_Barrier(between);
		else if (way == 1)
			MPI_Bcast(in, 1, MPI_INT, rank == RECEIVER ? MPI_ROOT : 0, between);
		else if (way == 2)
			MPI_Exscan(&out, in, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
		else if (way == 3)
			MPI_Gatherv(&out, rank == RECEIVER, MPI_INT, in, counts, places, MPI_INT, FIRST,
			            MPI_COMM_WORLD);
		else if (way == 4)
			MPI_Neighbor_allgather(&out, 1, MPI_INT, in, 1, MPI_INT, line);
		else
			MPI_Comm_dup(MPI_COMM_WORLD, &half);
		send_from(FIRST);
		complete();
	}
}

static void use_flag_in_window(void)
{
	int *flag, one = 1, seen = 0;
	MPI_Win window;
	MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &flag, &window);
	*flag = 0;
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Win_lock_all(0, window);
	post(0, FIRST);
	if (rank == RECEIVER)
		MPI_Accumulate(&one, 1, MPI_INT, FIRST, 0, 1, MPI_INT, MPI_SUM, window);
	while (rank == FIRST && !seen) {
		MPI_Fetch_and_op(NULL, &seen, MPI_INT, FIRST, 0, MPI_NO_OP, window);
		MPI_Win_flush(FIRST, window);
	}
	MPI_Win_unlock_all(window);
	send_from(FIRST);
	complete();
	MPI_Win_free(&window);
}

int main(int argc, char **argv)
{
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	share_credits();
	use_probe();
	use_collectives();
	use_flag_in_window();
	return MPI_Finalize();
}
