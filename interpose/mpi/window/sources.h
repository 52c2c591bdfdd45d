// Notices an operation's source buffer changing before the program has been told that it may. Only while recording.
#pragma once

#include "interpose/mpi/window/shadow.h"

// Call after the operation has been made. If `holder` is not null, it points at the record for as long as that lasts.
void mp_source_watch(struct mp_win *win, const struct mp_window_access *access, void **holder);
// Reads the buffer again, and ends the record.
void mp_source_check(void *source, struct mp_call *call);
// The record goes on without its holder.
void mp_source_disown(void *source);

// Checks the sources of the operations on a rank, or with MP_ANY of all.
void mp_sources_check(struct mp_win *win, uint32_t rank, struct mp_call *call);
void mp_sources_forget_all(struct mp_win *win);
