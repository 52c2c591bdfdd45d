#include "trace/writer/unwinder.h"

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <unwind.h>

#include "trace/base/cpu.h"
#include "trace/base/libunwind.h"

enum {
	MOST_OWN_FRAMES = 64,
	// A program with no more stacks than this is spared the memory of unw_backtrace.
	FEW_STACKS = 256,
	MOST_TRACED_FRAMES = 256,
	DISTANCES = 16384,
	STACK_ENDS = 61,
};

// From the slot of one return address to that of the next outwards, in slots: the size of the frame that it returns to.
static struct distance {
	uintptr_t inner;
	ptrdiff_t slots;
} distances[DISTANCES];
// The outermost slots of the stacks that were unwound to their ends.
static const uintptr_t *stack_ends[STACK_ENDS];
static unsigned long long unloads; // guarded by dl_iterate_phdr's lock

static struct mp_frame frame_at(unw_cursor_t *cursor)
{
	unw_word_t address = 0;
	unw_save_loc_t saved;
	unw_get_reg(cursor, UNW_REG_IP, &address);
	bool is_on_stack = !unw_get_save_loc(cursor, UNW_REG_IP, &saved) && saved.type == UNW_SLT_MEMORY;
	return (struct mp_frame){mp_unsigned_address(address), is_on_stack ? (const uintptr_t *)saved.u.addr : NULL};
}

// libunwind caches frame layouts by address, and does not notice when a library is unloaded.
static int flush_after_unload(struct dl_phdr_info *info, size_t size, void *unused)
{
	(void)size, (void)unused;
	if (info->dlpi_subs != unloads)
		unw_flush_cache(unw_local_addr_space, 0, 0);
	unloads = info->dlpi_subs;
	return 1;
}

struct walk {
	struct mp_frame *frames;
	uint32_t count, most; // `count` is 0 among matchpoint's own frames
};

// libgcc's unwinder does not tell where a return address is kept.
static _Unwind_Reason_Code take_frame(struct _Unwind_Context *context, void *argument)
{
	struct walk *walk = argument;
	uintptr_t address = mp_unsigned_address(_Unwind_GetIP(context));
	if (address && (walk->count || address == walk->frames->return_address))
		walk->frames[walk->count++] = (struct mp_frame){address, NULL};
	return walk->count < walk->most ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static uint32_t unwind(uintptr_t return_address, struct mp_frame *frames, uint32_t most)
{
	unw_context_t context;
	unw_cursor_t cursor;
	frames[0] = (struct mp_frame){return_address, NULL};
	if (!MP_LIBUNWIND_CAN_STEP) {
		struct walk walk = {frames, .most = most};
		_Unwind_Backtrace(take_frame, &walk);
		return walk.count ?: 1;
	}
	dl_iterate_phdr(flush_after_unload, NULL);
	if (unw_getcontext(&context) || unw_init_local(&cursor, &context))
		return 1;
	for (int own = 0; frame_at(&cursor).return_address != return_address; own++)
		if (own == MOST_OWN_FRAMES || unw_step(&cursor) <= 0)
			return 1;
	uint32_t count = 1;
	while (count < most && unw_step(&cursor) > 0 && (frames[count] = frame_at(&cursor)).return_address)
		count++;
	return count;
}

static struct distance *distance_of(uintptr_t inner)
{
	return &distances[(inner * 0x9e3779b97f4a7c15U >> 32) % DISTANCES];
}

static void learn_distances(const uintptr_t *slot, const struct mp_frame *frames, uint32_t count)
{
	for (uint32_t i = 1; i < count; slot = frames[i++].slot) {
		if (!frames[i].slot)
			return;
		uintptr_t inner = frames[i - 1].return_address;
		*distance_of(inner) = (struct distance){inner, frames[i].slot - slot};
	}
	stack_ends[(uintptr_t)slot % STACK_ENDS] = slot;
}

// unw_step makes two system calls for each frame. unw_backtrace makes none, but gives only the addresses, so the slots
// come from earlier stacks. A frame that has changed its size shows in the outermost slot. Returns 0 if anything is
// unknown.
static uint32_t trace(uintptr_t return_address, const uintptr_t *slot, struct mp_frame *frames, uint32_t most)
{
	void *addresses[MOST_TRACED_FRAMES];
	int first = 0, end = unw_backtrace(addresses, MOST_TRACED_FRAMES);
	while (first < end && (uintptr_t)addresses[first] != return_address)
		first++;
	uint32_t count = end - first;
	if (count < 2 || count >= most)
		return 0;
	frames[0] = (struct mp_frame){return_address, NULL};
	for (uint32_t i = 1; i < count; i++) {
		uintptr_t inner = frames[i - 1].return_address, outer = (uintptr_t)addresses[first + i];
		const struct distance *distance = distance_of(inner);
		if (distance->inner != inner || distance->slots <= 0)
			return 0;
		frames[i] = (struct mp_frame){outer, slot += distance->slots};
	}
	if (stack_ends[(uintptr_t)slot % STACK_ENDS] != slot)
		return 0;
	for (uint32_t i = 1; i < count; i++)
		if (*frames[i].slot != frames[i].return_address)
			return 0;
	return count;
}

static uint32_t unwind_call(uintptr_t return_address, const void *frame, struct mp_frame *frames, uint32_t most)
{
	static unsigned long long stacks, unloads_at_first_trace;
	dl_iterate_phdr(flush_after_unload, NULL);
	if (++stacks <= FEW_STACKS)
		unloads_at_first_trace = unloads;
	// Nothing flushes the cache of unw_backtrace.
	bool may_trace = MP_LIBUNWIND_CAN_STEP && stacks > FEW_STACKS && unloads == unloads_at_first_trace;
	const uintptr_t *slot = (const uintptr_t *)frame - 1;
	uint32_t count = may_trace ? trace(return_address, slot, frames, most) : 0;
	if (count)
		return count;
	count = unwind(return_address, frames, most);
	if (count < most)
		learn_distances(slot, frames, count);
	return count;
}

static uintptr_t function_of(uintptr_t address)
{
	unw_proc_info_t function;
	return unw_get_proc_info_by_ip(unw_local_addr_space, address, &function, NULL) ? 0 : function.start_ip;
}

__attribute__((visibility("default")))
const struct mp_unwinder matchpoint_unwinder_1 = {unwind, unwind_call, function_of};
