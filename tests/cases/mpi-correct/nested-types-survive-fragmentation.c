// Nested types with holes must arrive whole, and leave the holes alone, however the message is cut up.
// api: mpi
// ranks: 2
// expect: clean
#include <mpi.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

enum { RECORDS = 6000, BLOCK = 3, SEND_STRIDE = 5, RECEIVE_STRIDE = 4, HOLE = 0x5a };

struct record {
	char flag;
	double value[2];
	short unsent;
	int id;
};

static MPI_Datatype strided_records(int stride)
{
	int lengths[] = {1, 2, 1};
	MPI_Aint offsets[] = {offsetof(struct record, flag), offsetof(struct record, value),
	                      offsetof(struct record, id)};
	MPI_Datatype fields[] = {MPI_CHAR, MPI_DOUBLE, MPI_INT}, bare, record, all;
	MPI_Type_create_struct(3, lengths, offsets, fields, &bare);
	MPI_Type_create_resized(bare, 0, sizeof(struct record), &record);
	MPI_Type_vector(RECORDS / BLOCK, BLOCK, stride, record, &all);
	MPI_Type_commit(&all);
	MPI_Type_free(&bare);
	MPI_Type_free(&record);
	return all;
}

static size_t span(int stride)
{
	return (size_t)(RECORDS / BLOCK * stride) * sizeof(struct record);
}

static struct record *blank(int stride)
{
	return memset(malloc(span(stride)), HOLE, span(stride));
}

static struct record *filled(int stride)
{
	struct record *records = blank(stride);
	for (int i = 0; i < RECORDS; i++) {
		struct record *r = &records[i / BLOCK * stride + i % BLOCK];
		r->flag = (char)i;
		r->value[0] = i * 0.5;
		r->value[1] = -i;
		r->id = i * 7;
	}
	return records;
}

int main(int argc, char **argv)
{
	int rank;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Datatype sent = strided_records(SEND_STRIDE), received = strided_records(RECEIVE_STRIDE);
	struct record *out = filled(SEND_STRIDE), *in = blank(RECEIVE_STRIDE), *expected = filled(RECEIVE_STRIDE);
	MPI_Request send;
	MPI_Isend(out, 1, sent, 1 - rank, 0, MPI_COMM_WORLD, &send);
	MPI_Recv(in, 1, received, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	MPI_Wait(&send, MPI_STATUS_IGNORE);
	int wrong = memcmp(in, expected, span(RECEIVE_STRIDE)) != 0;
	MPI_Type_free(&sent);
	MPI_Type_free(&received);
	free(out);
	free(in);
	free(expected);
	MPI_Finalize();
	return wrong;
}
