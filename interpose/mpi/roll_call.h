// Makes sure that every rank is preloaded. Otherwise it ends the job with a message, after MATCHPOINT_STARTUP_TIMEOUT.
#pragma once

#include "interpose/mpi/abi.h"

// Just after the host's MPI_Init.
void mp_roll_call(void);
// Bracket a blocking host call of our own, which returns only if every rank makes it.
void mp_roll_call_begin(void);
void mp_roll_call_end(void);
