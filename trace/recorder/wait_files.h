// The two files in /dev/shm that LTTng-UST sleeps on until a daemon starts. Left to itself, it would fork the program
// to create them, die of SIGBUS on them if /dev/shm were full, and leave them behind. So the recorder, which loads
// LTTng-UST before the program does, looks after them.
#pragma once

// Why they could not be made, as an errno, or 0.
int mp_wait_files_error(void);
// Removes those that no process has open or mapped.
void mp_wait_files_remove(void);
