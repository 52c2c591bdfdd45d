// A large strided send must keep moving while its sender sits in a split, a fence or a file write.
// api: mpi
// ranks: 2
// expect: clean
#define _POSIX_C_SOURCE 200809L
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

enum { COUNT = 1 << 20 };
enum { SPLIT, FENCE, FILE_WRITE, PHASES };

int main(int argc, char **argv)
{
	static int data[2 * COUNT];
	int rank, *exposed, wrong = 0, job = (int)getpid();
	int mode = MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE;
	char path[40];
	MPI_Datatype every_other;
	MPI_Comm part;
	MPI_Win window;
	MPI_File file;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	// A strided source keeps the receiver from simply reading the sender's memory.
	MPI_Type_vector(COUNT, 1, 2, MPI_INT, &every_other);
	MPI_Type_commit(&every_other);
	MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &exposed, &window);
	MPI_Bcast(&job, 1, MPI_INT, 0, MPI_COMM_WORLD);
	snprintf(path, sizeof path, "progress-%d.tmp", job);
	if (MPI_File_open(MPI_COMM_WORLD, path, mode, MPI_INFO_NULL, &file) != MPI_SUCCESS)
		MPI_Abort(MPI_COMM_WORLD, 2);

	for (int phase = 0; phase < PHASES; phase++) {
		MPI_Request send = MPI_REQUEST_NULL;

		if (rank == 0) {
			for (int i = 0; i < COUNT; i++)
				data[2 * i] = i + phase;
			MPI_Isend(data, 1, every_other, 1, phase, MPI_COMM_WORLD, &send);
		} else {
			MPI_Recv(data, COUNT, MPI_INT, 0, phase, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
			for (int i = 0; i < COUNT; i++)
				wrong |= data[i] != i + phase;
		}
		if (phase == SPLIT)
			MPI_Comm_split(MPI_COMM_WORLD, 0, rank, &part);
		else if (phase == FENCE)
			MPI_Win_fence(0, window);
		else
			wrong |= MPI_File_write_at_all(file, rank * (MPI_Offset)sizeof rank, &rank, 1, MPI_INT,
			                               MPI_STATUS_IGNORE) != MPI_SUCCESS;
		MPI_Wait(&send, MPI_STATUS_IGNORE);
	}
	MPI_File_close(&file);
	MPI_Win_free(&window);
	MPI_Comm_free(&part);
	MPI_Type_free(&every_other);
	MPI_Finalize();
	return wrong;
}
