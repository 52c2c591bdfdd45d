// The program communicates and finalizes from an exit handler that it registered before MPI started.
// api: mpi
// ranks: 2
// expect: clean
#include <mpi.h>
#include <stdlib.h>

static void finish(void)
{
	int value = 1;
	MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
	MPI_Finalize();
}

int main(int argc, char **argv)
{
	atexit(finish);
	return MPI_Init(&argc, &argv);
}
