$(eval $(call unit_test,layout,tests/layout/layout_test.c))
$(eval $(call unit_test,reduce,tests/layout/reduce_test.c))

$(BUILD)/tidy/tests/layout/%.ok: TIDY_FLAGS = $(MPI_CFLAGS/mpich)
