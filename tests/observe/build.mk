$(BUILD)/tidy/tests/observe/%.ok: TIDY_FLAGS = $(MPI_CFLAGS/mpich)
