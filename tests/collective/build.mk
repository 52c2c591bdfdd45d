$(eval $(call unit_test,collective,$(addprefix tests/collective/,collective_test.c job.c trial.c)))

$(BUILD)/tidy/tests/collective/%.ok: TIDY_FLAGS = $(MPI_CFLAGS/mpich)
