// The host's mpi.h, and what differs between the ABIs that the back end is compiled for.
#pragma once

#include <mpi.h>

// Open MPI 4 and 5 share one back end, which is built with the headers of either.
#if defined(OPEN_MPI) && MPI_VERSION < 4 && OMPI_MAJOR_VERSION < 5
typedef struct ompi_instance_t *MPI_Session;
extern struct ompi_predefined_errhandler_t ompi_mpi_errors_abort;
#define MPI_ERRORS_ABORT ((MPI_Errhandler)(void *)&ompi_mpi_errors_abort)
#endif

#ifdef OPEN_MPI
#pragma weak ompi_mpi_errors_abort
#endif
