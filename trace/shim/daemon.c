// Preloaded into the private LTTng daemons, never into the program.
#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "trace/shim/daemon.h"

#pragma GCC visibility push(default)

uid_t getuid(void)
{
	return geteuid() ?: MP_STAND_IN_FOR_ROOT;
}

// The daemons only give their own files to themselves, and would give them to the stand-in.
int fchown(int file, uid_t owner, gid_t group)
{
	(void)file, (void)owner, (void)group;
	return 0;
}

// A daemon wakes all of the user's traced programs through a file in /dev/shm. Ours start after it, and the others
// belong to another daemon.
int shm_open(const char *name, int flags, mode_t mode)
{
	if (strstr(name, "lttng-ust-wait"))
		return memfd_create("wait", MFD_CLOEXEC);
	__typeof__(shm_open) *real = dlsym(RTLD_NEXT, "shm_open");
	return real(name, flags, mode);
}

// With these two the consumer waits for each packet to reach the disk, then drops it from the cache. It could then
// take no burst faster than the disk, and the report would read everything back.
int sync_file_range(int file, off64_t offset, off64_t length, unsigned flags)
{
	(void)file, (void)offset, (void)length, (void)flags;
	return 0;
}

int posix_fadvise(int file, off_t offset, off_t length, int advice)
{
	(void)file, (void)offset, (void)length, (void)advice;
	return 0;
}

int posix_fadvise64(int file, off64_t offset, off64_t length, int advice) __attribute__((alias("posix_fadvise")));
