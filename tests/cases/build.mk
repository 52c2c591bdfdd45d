# Only clang-tidy uses this: the tests build the cases with each MPI's own compiler wrapper.
FLAGS/tests/cases = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I mpich))
