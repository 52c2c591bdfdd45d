// Starting and ending the engine for the whole job. Both are collective; call them without the lock.
#pragma once

#include "interpose/mpi/call.h"

// Ends the job with status 125 unless every rank of `world` calls this soon.
void mp_job_check_all_preloaded(MPI_Comm world);
// Call with the host objects of mp_mpi set.
void mp_job_open(enum mp_threading threading);
void mp_job_close(struct mp_call *call);
