$(eval $(call unit_test,layers,tests/windows/layers_test.c analyze/window/layers.c))

$(BUILD)/tidy/tests/windows/%.ok: TIDY_FLAGS = $(MPI_CFLAGS/mpich)
