#pragma once

// The job is now connected to another, whose traffic the host carries. Call without the lock.
void mp_note_other_job(void);
