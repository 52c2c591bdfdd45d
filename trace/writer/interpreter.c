#include "trace/writer/interpreter.h"

#include <ctype.h>
#include <dlfcn.h>
#include <sys/param.h>
#include <unistd.h>

#include "trace/base/linux.h"
#include "trace/base/loaded_object.h"
#include "trace/writer/objects.h"

enum { METHOD_FLAGS = 0x3ff };

static struct mp_address_range find_symbol(void *unused, const char *name)
{
	(void)unused;
	void *address = dlsym(RTLD_DEFAULT, name);
	const ElfW(Sym) *symbol = NULL;
	if (address)
		dladdr1(address, &(Dl_info){0}, (void **)&symbol, RTLD_DL_SYMENT);
	return (struct mp_address_range){(uintptr_t)address, (uintptr_t)address + (symbol ? symbol->st_size : 0)};
}

static struct mp_address_range range_of_object(uintptr_t address)
{
	struct mp_found_object found;
	if (!mp_find_object(address, &found))
		return (struct mp_address_range){0};
	struct mp_address_range range = {address, address};
	for (const ElfW(Phdr) *segment = found.info.dlpi_phdr; segment < found.info.dlpi_phdr + found.info.dlpi_phnum;
	     segment++)
		if (segment->p_type == PT_LOAD) {
			range.start = MIN(range.start, found.info.dlpi_addr + segment->p_vaddr);
			range.end = MAX(range.end, found.info.dlpi_addr + segment->p_vaddr + segment->p_memsz);
		}
	return range;
}

void mp_interpreter_find(struct mp_interpreter *interpreter)
{
	if (mp_python_open(&interpreter->python, NULL, find_symbol, NULL)) {
		interpreter->python.code = range_of_object(interpreter->python.evaluator.start);
		// Neither needs the GIL, which the caller of an MPI function has usually released.
		interpreter->own_thread_state = dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
		interpreter->is_finalizing =
		        dlsym(RTLD_DEFAULT, "Py_IsFinalizing") ?: dlsym(RTLD_DEFAULT, "_Py_IsFinalizing");
		interpreter->is_readable = interpreter->own_thread_state && interpreter->is_finalizing;
	}
	// The program must not find our failed searches.
	dlerror();
}

static void read_stack(struct mp_python_stack *stack, uintptr_t thread_state)
{
	stack->count = mp_python_read_frames(&stack->reader, thread_state, stack->frames);
	mp_python_read_exception(&stack->reader, thread_state, &stack->exception);
	stack->is_collecting = mp_python_is_collecting(&stack->reader, thread_state);
}

static void read_with_care(struct mp_python *reader)
{
	reader->read = mp_read_process_memory;
	reader->context = (void *)(intptr_t)mp_gettid();
}

uint64_t mp_interpreter_read_own(const struct mp_interpreter *interpreter, struct mp_python_stack *stack)
{
	stack->reader = interpreter->python;
	uintptr_t thread_state = interpreter->is_readable ? (uintptr_t)interpreter->own_thread_state() : 0;
	// Some programs only link the interpreter.
	if (!thread_state) {
		stack->count = stack->exception.count = stack->is_collecting = 0;
		return 0;
	}
	// An interpreter that shuts down frees the frames of its daemon threads while they run.
	if (interpreter->is_finalizing())
		read_with_care(&stack->reader);
	read_stack(stack, thread_state);
	const struct mp_handled_exception *exception = &stack->exception;
	return mp_python_hash_frames(&stack->reader, stack->frames, stack->count) + stack->is_collecting +
	       exception->type + 3 * mp_python_hash_frames(&stack->reader, exception->frames, exception->count);
}

void mp_interpreter_read_thread(const struct mp_interpreter *interpreter, pid_t thread, struct mp_python_stack *stack)
{
	stack->reader = interpreter->python;
	read_with_care(&stack->reader);
	read_stack(stack, interpreter->is_readable ? mp_python_thread_state(&stack->reader, thread) : 0);
}

static bool is_identifier(const struct dl_phdr_info *object, const char *text)
{
	for (const char *next = text; mp_object_holds(object, (uintptr_t)next); next++)
		if (!isalnum((unsigned char)*next) && *next != '_')
			return !*next && next > text;
	return false;
}

// An extension declares each method in its data with a PyMethodDef, which begins with the name, function and flags.
__attribute__((no_sanitize("address"))) const char *mp_extension_method(const struct dl_phdr_info *extension,
                                                                        uintptr_t function)
{
	for (const ElfW(Phdr) *segment = extension->dlpi_phdr;
	     function && segment < extension->dlpi_phdr + extension->dlpi_phnum; segment++) {
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
			continue;
		uintptr_t start = extension->dlpi_addr + segment->p_vaddr, end = start + segment->p_filesz;
		for (const uintptr_t *words = (const uintptr_t *)roundup(start, sizeof *words);
		     (uintptr_t)(words + 3) <= end; words++)
			if (words[1] == function && words[2] && words[2] <= METHOD_FLAGS &&
			    is_identifier(extension, (const char *)words[0]))
				return (const char *)words[0];
	}
	return NULL;
}
