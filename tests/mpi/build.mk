$(BUILD)/tidy/tests/mpi/%.ok: TIDY_FLAGS = $(MPI_CFLAGS/mpich)
