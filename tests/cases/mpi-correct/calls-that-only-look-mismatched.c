// Arguments that differ where they may, buffers that touch without sharing, and sends that need no buffering.
// api: mpi
// ranks: 4
// expect: clean
#include <mpi.h>
#include <pthread.h>
#include <unistd.h>

static int rank, in[64], out[64];

static void use_insignificant_arguments(void)
{
	MPI_Comm world = MPI_COMM_WORLD;
	MPI_Gather(out, 2, MPI_INT, rank ? out : in, rank ? 7 : 2, rank ? MPI_DOUBLE : MPI_INT, 0, world);
	MPI_Scatter(out, rank ? 9 : 2, MPI_INT, rank ? in : MPI_IN_PLACE, rank ? 2 : 5, rank ? MPI_INT : MPI_CHAR, 0,
	            world);
	MPI_Allgather(MPI_IN_PLACE, rank, MPI_DATATYPE_NULL, in, 2, MPI_INT, world);
	MPI_Alltoall(MPI_IN_PLACE, 0, MPI_FLOAT, in, 2, MPI_INT, world);
	MPI_Reduce(rank ? in : MPI_IN_PLACE, in, 2, MPI_INT, MPI_SUM, 0, world);
	MPI_Reduce_scatter(MPI_IN_PLACE, in, (int[]){0, 3, 1, 2}, MPI_INT, MPI_SUM, world);
	MPI_Bcast(in, 0, rank % 2 ? MPI_INT : MPI_DOUBLE, 0, world);
	MPI_Bcast(in, rank ? 2 : 1, rank ? MPI_INT : MPI_2INT, 0, world);
	MPI_Bcast(in, rank ? 8 : 2, rank ? MPI_PACKED : MPI_INT, 0, world);

	MPI_Request request;
	MPI_Iallreduce(MPI_IN_PLACE, in, 2, MPI_INT, MPI_MAX, world, &request);
	MPI_Allreduce(out, in + 2, 2, MPI_INT, MPI_MIN, world);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void use_two_groups(void)
{
	MPI_Comm half, between;
	MPI_Comm_split(MPI_COMM_WORLD, rank == 3, rank, &half);
	MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, rank == 3 ? 0 : 3, 9, &between);
	int root = rank == 3 ? 1 : rank == 1 ? MPI_ROOT : MPI_PROC_NULL;
	MPI_Bcast(in, 3, MPI_INT, root, between);
	MPI_Reduce(out, in, 3, MPI_INT, MPI_SUM, root, between);
	MPI_Gather(out, rank == 3 ? 2 : 0, MPI_INT, in, rank == 1 ? 2 : 0, MPI_INT, root, between);
	MPI_Allgather(out, rank == 3 ? 5 : 1, MPI_INT, in, rank == 3 ? 1 : 5, MPI_INT, between);
	MPI_Reduce_scatter_block(out, in, rank == 3 ? 6 : 2, MPI_INT, MPI_SUM, between);
}

static MPI_Datatype at_address(int *value)
{
	MPI_Aint address;
	MPI_Datatype type;
	MPI_Get_address(value, &address);
	MPI_Type_create_hindexed_block(1, 1, &address, MPI_INT, &type);
	MPI_Type_commit(&type);
	return type;
}

static void use_absolute_addresses(void)
{
	MPI_Request requests[4];
	MPI_Status statuses[4];
	for (int i = 0; i < 2; i++) {
		MPI_Irecv(MPI_BOTTOM, 1, at_address(&in[i]), rank ^ 1, i, MPI_COMM_WORLD, &requests[i]);
		MPI_Isend(MPI_BOTTOM, 1, at_address(&out[0]), rank ^ 1, i, MPI_COMM_WORLD, &requests[2 + i]);
	}
	MPI_Waitall(4, requests, statuses);
}

// The answer shows that the freed receive is over.
static void reuse_buffer_of_freed_receive(void)
{
	MPI_Request request;
	MPI_Irecv(in, 1, MPI_INT, rank ^ 1, 3, MPI_COMM_WORLD, &request);
	MPI_Request_free(&request);
	MPI_Ssend(out, 1, MPI_INT, rank ^ 1, 3, MPI_COMM_WORLD);
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Sendrecv(out, 1, MPI_INT, rank ^ 1, 4, in, 1, MPI_INT, rank ^ 1, 4, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

// Whichever of the two is over first is taken first, so nothing waits for the send alone.
static void wait_for_either(void)
{
	MPI_Request requests[2];
	int index;
	MPI_Isend(out, 1, MPI_INT, rank ^ 1, 5, MPI_COMM_WORLD, &requests[0]);
	MPI_Ibarrier(MPI_COMM_WORLD, &requests[1]);
	MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
	MPI_Recv(in, 1, MPI_INT, rank ^ 1, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
}

static void *receive_late(void *unused)
{
	usleep(50000);
	MPI_Recv(in, 1, MPI_INT, rank ^ 1, 6, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	return unused;
}

static void receive_in_another_thread(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, receive_late, NULL);
	MPI_Send(out, 1, MPI_INT, rank ^ 1, 6, MPI_COMM_WORLD);
	pthread_join(thread, NULL);
}

static void use_partitions(void)
{
#if MPI_VERSION >= 4
	MPI_Request requests[2];
	MPI_Status statuses[2];
	MPI_Psend_init(out, 2, 4, MPI_INT, rank ^ 1, 7, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[0]);
	MPI_Precv_init(in, 4, 2, MPI_INT, rank ^ 1, 7, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[1]);
	MPI_Startall(2, requests);
	for (int partition = 0; partition < 2; partition++) {
		out[4 * partition]++;
		MPI_Pready(partition, requests[0]);
	}
	MPI_Waitall(2, requests, statuses);
#endif
}

int main(int argc, char **argv)
{
	int provided;
	MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	use_insignificant_arguments();
	use_two_groups();
	use_absolute_addresses();
	reuse_buffer_of_freed_receive();
	use_partitions();
	wait_for_either();
	receive_in_another_thread();
	return MPI_Finalize();
}
