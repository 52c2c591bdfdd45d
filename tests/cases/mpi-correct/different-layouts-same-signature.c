// Reversed, interleaved, absolute, partial and packed layouts differ while their signatures match.
// api: mpi
// ranks: 2
// expect: clean
#include <mpi.h>

enum { ROWS = 30000 };

static int line[ROWS], grid[ROWS][2];
static struct {
	int id;
	double mass;
} record;

int main(int argc, char **argv)
{
	int rank, count, position = 0, id = 9, wrong = 0;
	double mass = 2.5;
	char packed[64];
	MPI_Comm comm = MPI_COMM_WORLD;
	MPI_Datatype reversed, strided, column, absolute;
	MPI_Aint addresses[2];
	MPI_Request requests[2];
	MPI_Status statuses[2];

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(comm, &rank);
	MPI_Type_vector(ROWS, 1, -1, MPI_INT, &reversed);
	MPI_Type_vector(ROWS, 1, 2, MPI_INT, &strided);
	MPI_Type_create_resized(strided, 0, sizeof(int), &column);
	MPI_Get_address(rank == 0 ? &id : &record.id, &addresses[0]);
	MPI_Get_address(rank == 0 ? &mass : &record.mass, &addresses[1]);
	MPI_Type_create_struct(2, (int[]){1, 1}, addresses, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE}, &absolute);
	MPI_Type_commit(&reversed);
	MPI_Type_commit(&column);
	MPI_Type_commit(&absolute);

	if (rank == 0) {
		for (int i = 0; i < ROWS; i++)
			line[i] = i;
		// Two pending sends may read the same memory.
		MPI_Isend(line, ROWS, MPI_INT, 1, 0, comm, &requests[0]);
		MPI_Isend(&line[ROWS - 1], 1, reversed, 1, 1, comm, &requests[1]);
		MPI_Waitall(2, requests, statuses);
		MPI_Send(MPI_BOTTOM, 1, absolute, 1, 2, comm);
		MPI_Pack(&line[5], 3, MPI_INT, packed, sizeof packed, &position, comm);
		MPI_Send(packed, position, MPI_PACKED, 1, 3, comm);
		MPI_Bcast(line, ROWS, MPI_INT, 0, comm);
	} else {
		// The columns span the same address range without sharing a byte.
		MPI_Irecv(&grid[0][0], 1, column, 0, 0, comm, &requests[0]);
		MPI_Irecv(&grid[0][1], 1, column, 0, 1, comm, &requests[1]);
		MPI_Waitall(2, requests, statuses);
		for (int i = 0; i < ROWS; i++)
			wrong |= grid[i][0] != i || grid[i][1] != ROWS - 1 - i;
		MPI_Recv(MPI_BOTTOM, 1, absolute, 0, 2, comm, MPI_STATUS_IGNORE);
		wrong |= record.id != id || record.mass != mass;
		MPI_Recv(grid, 1, column, 0, 3, comm, &statuses[0]);
		MPI_Get_elements(&statuses[0], column, &count);
		wrong |= count != 3 || grid[2][0] != 7 || grid[3][0] != 3;
		MPI_Bcast(&line[ROWS - 1], 1, reversed, 0, comm);
		for (int i = 0; i < ROWS; i++)
			wrong |= line[i] != ROWS - 1 - i;
	}
	MPI_Type_free(&reversed);
	MPI_Type_free(&strided);
	MPI_Type_free(&column);
	MPI_Type_free(&absolute);
	MPI_Finalize();
	return wrong;
}
