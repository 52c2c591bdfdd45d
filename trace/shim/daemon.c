// Preloaded into the private LTTng daemons, never into the program.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

enum { STAND_IN_FOR_ROOT = 65534 };

static bool is_root(void)
{
	return syscall(SYS_geteuid) == 0;
}

static void rename_user(const struct msghdr *message, uid_t from, uid_t to)
{
	struct cmsghdr *control = CMSG_FIRSTHDR(message);
	if (!control || control->cmsg_level != SOL_SOCKET || control->cmsg_type != SCM_CREDENTIALS || !is_root())
		return;
	struct ucred *credentials = (struct ucred *)CMSG_DATA(control);
	if (credentials->uid == from)
		credentials->uid = to;
}

#pragma GCC visibility push(default)

// Root's daemon ignores LTTNG_HOME, so a node could have only one. These four show root to it as an ordinary user, as a
// user namespace would if containers allowed one. That changes the paths that it chooses, and none of its rights.
uid_t geteuid(void)
{
	return is_root() ? STAND_IN_FOR_ROOT : (uid_t)syscall(SYS_geteuid);
}

uid_t getuid(void) __attribute__((alias("geteuid")));

ssize_t recvmsg(int socket, struct msghdr *message, int flags)
{
	ssize_t length = REAL(recvmsg)(socket, message, flags);
	if (length > 0)
		rename_user(message, 0, STAND_IN_FOR_ROOT);
	return length;
}

ssize_t sendmsg(int socket, const struct msghdr *message, int flags)
{
	rename_user(message, STAND_IN_FOR_ROOT, 0);
	return REAL(sendmsg)(socket, message, flags);
}

// The daemon would listen on a TCP port for Java and Python agents, and does without.
int socket(int domain, int type, int protocol)
{
	if (domain == AF_UNIX)
		return REAL(socket)(domain, type, protocol);
	errno = EAFNOSUPPORT;
	return -1;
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
	return REAL(shm_open)(name, flags, mode);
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
