#include "analyze/reader/packets.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyze/base/text.h"
#include "analyze/reader/workers.h"
#include "trace/schema/checksums.h"

// No event ends with this many zero bytes.
enum { ZERO_FILL_BYTES = 64 };
enum { RESIDENT_BYTES = 4 << 20 };

// Where LTTng's packets keep their content size and their whole size, in bits.
static const struct framing {
	uint32_t magic;
	size_t sizes_at, size_bytes, header_bytes;
} framings[] = {{MP_STREAM_MAGIC, offsetof(struct mp_stream_header, content_bits), 8, sizeof(struct mp_stream_header)},
                {MP_METADATA_MAGIC, 24, 4, MP_METADATA_HEADER_BYTES}};

struct mapping {
	const char *bytes;
	size_t size;
};

struct scan {
	struct mp_ctf_file *file;
	const struct framing *framing;
	struct mapping data, sums;
	size_t zeros_from; // the file holds only zeros from here on
	bool is_verified;  // so far
};

static bool map_file(struct mapping *mapping, const char *path)
{
	struct stat status;
	int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (file < 0)
		return false;
	size_t size = fstat(file, &status) ? 0 : status.st_size;
	const char *bytes = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0) : "";
	close(file);
	if (bytes != MAP_FAILED)
		*mapping = (struct mapping){bytes, size};
	return bytes != MAP_FAILED;
}

void mp_ctf_file_note(struct mp_ctf_file *file, enum mp_damage damage, size_t offset)
{
	if (file->damage)
		return;
	file->damage = damage;
	file->damage_offset = (off_t)offset;
}

static void note(struct scan *scan, enum mp_damage damage, size_t offset)
{
	bool is_zero_fill = damage != MP_CUT_SHORT && offset + MP_BLOCK_BYTES > scan->zeros_from &&
	                    scan->zeros_from + MP_BLOCK_BYTES <= scan->data.size;
	mp_ctf_file_note(scan->file, is_zero_fill ? MP_ZERO_FILLED : damage, is_zero_fill ? scan->zeros_from : offset);
}

// Returns the size of the packet, or 0 if no packet begins here.
static size_t frame(const struct scan *scan, size_t offset, size_t *content)
{
	const struct framing *framing = scan->framing;
	const char *header = scan->data.bytes + offset;
	if (scan->data.size - offset < framing->header_bytes ||
	    memcmp(header, &framing->magic, sizeof framing->magic) != 0)
		return 0;
	uint64_t content_bits = 0, packet_bits = 0;
	memcpy(&content_bits, header + framing->sizes_at, framing->size_bytes);
	memcpy(&packet_bits, header + framing->sizes_at + framing->size_bytes, framing->size_bytes);
	*content = content_bits / CHAR_BIT;
	bool is_sound = packet_bits % CHAR_BIT == 0 && content_bits <= packet_bits && *content >= framing->header_bytes;
	return is_sound ? packet_bits / CHAR_BIT : 0;
}

// Returns the start of the first block that fails its checksum, or that has none and was never written; else `end`.
static size_t verify(struct scan *scan, size_t offset, size_t end, size_t content_end)
{
	static const char zeros[MP_BLOCK_BYTES];
	for (size_t block = offset / MP_BLOCK_BYTES; (block + 1) * MP_BLOCK_BYTES <= end; block++) {
		uint32_t sum = block < scan->sums.size / sizeof sum ? ((const uint32_t *)scan->sums.bytes)[block] : 0;
		scan->is_verified &= sum != 0;
		const char *bytes = scan->data.bytes + block * MP_BLOCK_BYTES;
		if (sum ? sum != mp_block_checksum(bytes)
		        : (block + 1) * MP_BLOCK_BYTES <= content_end && !memcmp(bytes, zeros, sizeof zeros)) {
			note(scan, sum ? MP_BAD_CHECKSUM : MP_ZERO_FILLED, block * MP_BLOCK_BYTES);
			return MAX(offset, block * MP_BLOCK_BYTES);
		}
	}
	return end;
}

// Returns how many bytes of the packet can be trusted.
static size_t check_packet(struct scan *scan, size_t offset, size_t size, size_t content)
{
	size_t end = verify(scan, offset, offset + MIN(size, scan->data.size - offset), offset + content);
	bool is_zero_fill = scan->zeros_from + ZERO_FILL_BYTES <= MIN(offset + content, scan->data.size) ||
	                    (scan->zeros_from < offset + content && size < scan->data.size - offset);
	if (is_zero_fill && !scan->is_verified) {
		note(scan, MP_ZERO_FILLED, scan->zeros_from);
		end = MIN(end, scan->zeros_from);
	}
	if (size > scan->data.size - offset)
		note(scan, MP_CUT_SHORT, scan->data.size);
	return end - offset;
}

// A kill can stop the consumer in the middle of a packet. The checksums then end just where that begins.
static bool is_unfinished(const struct scan *scan, size_t offset, size_t size)
{
	return !scan->file->is_metadata && size > scan->data.size - offset && scan->sums.bytes &&
	       scan->sums.size / sizeof(uint32_t) * MP_BLOCK_BYTES == offset;
}

static bool scan_packets(struct scan *scan, size_t from, mp_packet_handler *handler, void *owner)
{
	static const char ending[] = "\n};\n\n"; // of each declaration in LTTng's metadata
	char last[sizeof ending] = "";
	size_t header = scan->framing->header_bytes;
	for (size_t offset = 0, size, content = 0; offset < scan->data.size; offset += size) {
		size = frame(scan, offset, &content);
		if (size && offset < from && size <= from - offset)
			continue;
		if (is_unfinished(scan, offset, size))
			break;
		size_t sound = size ? check_packet(scan, offset, size, content) : 0;
		if (!size)
			note(scan, scan->data.size - offset < header ? MP_CUT_SHORT : MP_MALFORMED, offset);
		bool is_last = size >= scan->zeros_from - MIN(offset, scan->zeros_from);
		if (sound >= header && (sound == size || is_last) &&
		    !handler(owner, &(struct mp_packet){scan->data.bytes + offset, offset, MIN(content, sound), sound}))
			return false;
		for (size_t i = MAX(header + sizeof last, content) - sizeof last;
		     scan->file->is_metadata && i < MIN(sound, content); i++) {
			memmove(last, last + 1, sizeof last - 2);
			last[sizeof last - 2] = scan->data.bytes[offset + i];
		}
		// The sizes of a damaged packet may be wrong, so the search goes on at the next block.
		if (!size || sound < size)
			size = sound + MP_BLOCK_BYTES - (offset + sound) % MP_BLOCK_BYTES;
		mp_task_advance(0);
		// So that the file does not count as this process's memory.
		if ((offset + size) / RESIDENT_BYTES != offset / RESIDENT_BYTES)
			madvise((void *)scan->data.bytes, scan->data.size, MADV_DONTNEED);
	}
	if (scan->sums.size / sizeof(uint32_t) > scan->data.size / MP_BLOCK_BYTES ||
	    (scan->file->is_metadata && memcmp(last, ending, sizeof ending) != 0))
		note(scan, MP_CUT_SHORT, scan->data.size);
	return true;
}

bool mp_ctf_file_visit(struct mp_ctf_file *file, size_t from, mp_packet_handler *handler, void *owner)
{
	struct scan scan = {.file = file, .framing = &framings[file->is_metadata], .is_verified = true};
	*file = (struct mp_ctf_file){file->path, file->is_metadata, .size = file->size};
	// The checksums first: in a file that is still growing, they must not get ahead of the data.
	map_file(&scan.sums, mp_checksums_path((char[PATH_MAX]){0}, file->path));
	if (!map_file(&scan.data, file->path)) {
		file->damage = MP_UNREADABLE;
		file->error = errno;
	}
	for (scan.zeros_from = scan.data.size; scan.zeros_from && !scan.data.bytes[scan.zeros_from - 1];)
		if (--scan.zeros_from % MP_BLOCK_BYTES == 0)
			mp_task_advance(0);
	// Other tools write metadata as plain text.
	bool may_be_text = file->is_metadata && !scan.sums.size && scan.data.size > 2;
	file->is_ctf_2 = may_be_text && !memcmp(scan.data.bytes, "\036{", 2);
	file->is_text = file->is_ctf_2 || (may_be_text && !memcmp(scan.data.bytes, "/*", 2));
	bool is_whole = file->is_text || scan_packets(&scan, from, handler, owner);
	int error = errno;
	file->is_verified = scan.is_verified && !file->damage && !file->is_text;
	munmap((void *)scan.data.bytes, scan.data.size);
	munmap((void *)scan.sums.bytes, scan.sums.size);
	errno = error;
	return is_whole;
}

struct copy {
	int file;
	size_t skip;
};

// babeltrace2 reads a packet's events up to a cut, once its sizes say that it ends there.
static bool copy_packet(void *owner, const struct mp_packet *packet)
{
	struct copy *copy = owner;
	if (copy->file < 0 || (copy->skip && copy->skip--))
		return true;
	const uint64_t bits[] = {packet->content * CHAR_BIT, packet->size * CHAR_BIT};
	off_t start = lseek(copy->file, 0, SEEK_CUR);
	for (ssize_t done = 0, written; done < (ssize_t)packet->size; done += written)
		if ((written = write(copy->file, packet->bytes + done, packet->size - done)) < 0)
			return false;
	return pwrite(copy->file, bits, sizeof bits, start + (off_t)framings->sizes_at) == sizeof bits;
}

bool mp_ctf_file_scan(struct mp_ctf_file *file, int copy, size_t skip)
{
	return mp_ctf_file_visit(file, 0, copy_packet, &(struct copy){copy, skip});
}

bool mp_check_shortage(const struct mp_ctf_file *file, struct mp_error *error)
{
	bool is_shortage = file->error == ENOMEM || file->error == EMFILE || file->error == ENFILE;
	return !is_shortage || mp_error_set(error, "cannot read %s: %s", file->path, strerror(file->error));
}

char *mp_damage_text(const struct mp_ctf_file *file)
{
	static const char *const texts[] = {[MP_CUT_SHORT] = "is cut short at byte",
	                                    [MP_ZERO_FILLED] = "is damaged: it is filled with zeros from byte",
	                                    [MP_BAD_CHECKSUM] = "is damaged: a checksum fails in the block at byte",
	                                    [MP_MALFORMED] = "is damaged: no packet begins at byte",
	                                    [MP_UNDECODABLE] = "is damaged: no event begins at byte"};
	const char *end = file->is_metadata ? ", so the streams beside it cannot be read." : ".";
	if (file->damage == MP_UNREADABLE)
		return mp_format("%s cannot be read: %s%s", file->path, strerror(file->error), end);
	if (!file->damage)
		return mp_format("%s is damaged: babeltrace2 cannot decode all of it%s", file->path, end);
	if (file->damage == MP_CUT_SHORT && !file->damage_offset)
		return mp_format("%s is empty%s", file->path, end);
	return mp_format("%s %s %lld%s", file->path, texts[file->damage], (long long)file->damage_offset, end);
}
