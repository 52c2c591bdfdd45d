// Checksums each packet as the consumer daemon writes it. That costs the job's processes nothing, and leaves all but
// the last packet covered when the daemon is killed.
#undef _FORTIFY_SOURCE // it defines openat()
#include "trace/schema/checksums.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "trace/recorder/shim/trimming.h"

enum { MOST_DESCRIPTORS = 1 << 16, BATCH = 256 };

// For each descriptor of a CTF file, one more than that of its checksums.
static int sums_of[MOST_DESCRIPTORS];

static void close_sums(int file)
{
	if (file >= 0 && file < MOST_DESCRIPTORS && sums_of[file]) {
		syscall(SYS_close, sums_of[file] - 1);
		sums_of[file] = 0;
	}
}

static void begin_file(int file)
{
	char link[32], path[PATH_MAX] = "", sums[PATH_MAX];
	snprintf(link, sizeof link, "/proc/self/fd/%d", file);
	close_sums(file);
	if (readlink(link, path, sizeof path - 1) <= 0)
		return;
	sums_of[file] = 1 + open(mp_checksums_path(sums, path), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0660);
	mp_shim_begin_file(path);
}

static void write_sums(int sums, off_t first_block, const char *bytes, size_t blocks)
{
	uint32_t batch[BATCH];
	for (size_t done = 0, count; done < blocks; done += count) {
		for (count = 0; count < BATCH && done + count < blocks; count++)
			batch[count] = mp_block_checksum(bytes + (done + count) * MP_BLOCK_BYTES);
		if (pwrite(sums, batch, count * sizeof *batch, (off_t)((first_block + done) * sizeof *batch)) < 0)
			return;
	}
}

static bool is_packet(const void *bytes, size_t size)
{
	uint32_t magic = 0;
	if (size >= MP_BLOCK_BYTES)
		memcpy(&magic, bytes, sizeof magic);
	return magic == MP_STREAM_MAGIC || magic == MP_METADATA_MAGIC;
}

#pragma GCC visibility push(default)

// LTTng reuses names. The old checksums go first, or a kill would leave what looks like a file that was cut.
int openat(int folder, const char *path, int flags, ...)
{
	va_list arguments;
	va_start(arguments, flags);
	mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
	va_end(arguments);
	if (flags & O_TRUNC)
		unlinkat(folder, mp_checksums_path((char[PATH_MAX]){0}, path), 0);
	return (int)syscall(SYS_openat, folder, path, flags, mode);
}

int openat64(int folder, const char *path, int flags, ...) __attribute__((alias("openat")));

// The checksums follow the packet, so a reader that finds more of them than blocks knows that the file was cut.
ssize_t write(int file, const void *bytes, size_t size)
{
	off_t offset = file < MOST_DESCRIPTORS && is_packet(bytes, size) ? lseek(file, 0, SEEK_CUR) : -1;
	if (offset == 0)
		begin_file(file);
	ssize_t written;
	do
		written = syscall(SYS_write, file, bytes, size);
	while (written < 0 && file != STDERR_FILENO && mp_shim_should_retry());
	int error = errno;
	if (written > 0 && offset >= 0 && offset % MP_BLOCK_BYTES == 0 && sums_of[file])
		write_sums(sums_of[file] - 1, offset / MP_BLOCK_BYTES, bytes, written / MP_BLOCK_BYTES);
	errno = error;
	return written;
}

int close(int file)
{
	close_sums(file);
	return (int)syscall(SYS_close, file);
}
