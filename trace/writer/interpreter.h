// The Python interpreter that runs in this process, if there is one.
#pragma once

#include <link.h>

#include "trace/python/stack.h"

struct mp_interpreter {
	struct mp_python python;
	bool is_readable;
	void *(*own_thread_state)(void);
	int (*is_finalizing)(void);
};

struct mp_python_stack {
	struct mp_python reader;
	bool is_collecting;
	struct mp_handled_exception exception;
	uint32_t count;
	struct mp_python_frame frames[MP_MOST_PYTHON_FRAMES];
};

void mp_interpreter_find(struct mp_interpreter *interpreter);
// Reads the calling thread's frames, and returns a hash of them, which is 0 if there are none.
uint64_t mp_interpreter_read_own(const struct mp_interpreter *interpreter, struct mp_python_stack *stack);
// Reads the frames of any thread, which may be running or have damaged them.
void mp_interpreter_read_thread(const struct mp_interpreter *interpreter, pid_t thread, struct mp_python_stack *stack);

// The name by which Python code calls this function of an extension module, or null.
const char *mp_extension_method(const struct dl_phdr_info *extension, uintptr_t function);
