#include "trace/writer/sites.h"

#include <errno.h>
#include <stddef.h>
#include <sys/param.h>
#include <unistd.h>

#include "trace/base/alloc.h"
#include "trace/base/clock.h"
#include "trace/base/cpu.h"
#include "trace/base/dlclose.h"
#include "trace/base/hash.h"
#include "trace/base/loaded_object.h"
#include "trace/base/stack.h"
#include "trace/schema/site_marks.h"

enum {
	// Recursion can make any number of stacks. Beyond this many sites, a new one keeps only its innermost frames.
	MOST_DEEP_SITES = 8192,
	MOST_STACKS = 32768,
};

struct mp_site {
	UT_hash_handle hh;
	uint32_t id, depth;
	uint64_t key[]; // the call's name, each frame's object, and then each frame's offset in its object
};

// A cached stack is first looked up by call, return address and frame address. Two callers of one wrapper share those,
// so the second is keyed by the first one's stack, the index of the first slot that differs, and that slot's value.
// Python code shares whole native stacks. Those have no site, and lead on in the same way by a hash of the Python
// frames.
struct stack_key {
	uintptr_t words[3];
};

// The stack slots that held a site's return addresses. While they hold the same values, the site is the same.
// A stack that runs through a library from dlopen has the dlclose epoch as its first slot; other stacks pay nothing.
struct mp_stack {
	UT_hash_handle hh;
	struct stack_key key;
	uint32_t site, depth;
	struct mp_frame frames[];
};

// A site's frames. Generated code has object 0, and its address as offset. A Python function has its line.
struct backtrace {
	uint32_t depth;
	uint32_t short_depth; // up to its first Python frame, or 0 if it has none
	uint64_t objects[MP_MOST_SITE_FRAMES], offsets[MP_MOST_SITE_FRAMES];
};

static void add_frame(struct backtrace *trace, uint32_t object, uint64_t offset)
{
	if (trace->depth == MP_MOST_SITE_FRAMES)
		return;
	trace->objects[trace->depth] = object;
	trace->offsets[trace->depth++] = offset;
}

static void add_python_frame(struct mp_sites *sites, struct backtrace *trace, const struct mp_python_place *place)
{
	add_frame(trace, mp_objects_number_function(&sites->objects, place->file, place->function), place->line);
	trace->short_depth = trace->short_depth ?: trace->depth;
}

// A stripped extension has no other name for the method that the interpreter called. It is the outermost of the
// extension's frames that has one, and `last` is the outermost of them all.
static void add_method(struct mp_sites *sites, struct backtrace *trace, const uintptr_t *addresses, uint32_t last,
                       const struct dl_phdr_info *extension)
{
	for (uint32_t i = last + 1; i-- && mp_object_holds(extension, addresses[i] - 1);) {
		const char *name = mp_extension_method(extension, sites->unwinder->function_of(addresses[i] - 1));
		if (name)
			return add_frame(trace, mp_objects_number_function(&sites->objects, extension->dlpi_name, name),
			                 0);
	}
}

static void find_frames(struct mp_sites *sites, struct backtrace *trace, const uintptr_t *addresses, uint32_t depth,
                        const struct mp_python_stack *python)
{
	struct mp_merged_frame merged[MP_MOST_SITE_FRAMES];
	uint32_t count = mp_python_merge(&python->reader, addresses, depth, python->frames, python->count, merged,
	                                 MP_MOST_SITE_FRAMES);
	struct mp_found_object found;
	uint32_t object = 0; // of the previous native frame, which most share
	for (const struct mp_merged_frame *frame = merged; frame < merged + count; frame++) {
		struct mp_python_place place;
		uint32_t i = frame->index;
		if (frame->is_python) {
			if (mp_python_describe(&python->reader, &python->frames[i], &place))
				add_python_frame(sites, trace, &place);
		} else if ((object && mp_object_holds(&found.info, addresses[i] - 1)) ||
		           (object = mp_find_object(addresses[i] - 1, &found)
		                             ? mp_objects_number(&sites->objects, &found.info)
		                             : 0)) {
			add_frame(trace, object, addresses[i] - found.info.dlpi_addr);
			if (python->count && i + 1 < depth &&
			    mp_range_holds(python->reader.code, addresses[i + 1] - 1) &&
			    !mp_range_holds(python->reader.code, addresses[i] - 1))
				add_method(sites, trace, addresses, i, &found.info);
		} else {
			add_frame(trace, 0, addresses[i]);
		}
	}
}

static void add_marks(struct mp_sites *sites, struct backtrace *trace, const struct mp_python_stack *python)
{
	const struct mp_handled_exception *exception = &python->exception;
	uint32_t needed = python->is_collecting + (exception->count ? 1 + exception->count : 0);
	trace->depth = MIN(trace->depth, MP_MOST_SITE_FRAMES - needed);
	if (python->is_collecting)
		add_frame(trace, mp_objects_number_function(&sites->objects, "", "<garbage collector>"),
		          MP_SITE_COLLECTING);
	if (!exception->count)
		return;
	struct mp_python_place place;
	mp_python_name_type(&python->reader, exception->type, place.function, sizeof place.function);
	add_frame(trace, mp_objects_number_function(&sites->objects, "", place.function), MP_SITE_HANDLING);
	for (uint32_t i = 0; i < exception->count; i++)
		if (mp_python_describe(&python->reader, &exception->frames[i], &place))
			add_python_frame(sites, trace, &place);
}

static void emit_site(struct mp_sites *sites, uint32_t id, const uint64_t *key, uint32_t depth)
{
	MP_EMIT(sites->objects.sink, site_defined, .site = id, .call = (const char *)key[0],
	        .objects = {key + 1, depth}, .addresses = {key + 1 + depth, depth});
}

static uint32_t site_id(struct mp_sites *sites, const char *call, const struct backtrace *trace, uint32_t depth)
{
	uint64_t key[1 + 2 * MP_MOST_SITE_FRAMES] = {(uintptr_t)call};
	memcpy(key + 1, trace->objects, depth * sizeof *key);
	memcpy(key + 1 + depth, trace->offsets, depth * sizeof *key);
	size_t key_size = (1 + 2 * depth) * sizeof *key;
	struct mp_site *site = NULL;
	if (!sites->objects.is_crashing)
		HASH_FIND(hh, sites->defined, key, key_size, site);
	if (site)
		return site->id;
	uint32_t short_depth = trace->short_depth ?: 1;
	if (depth > short_depth && sites->count >= MOST_DEEP_SITES && !sites->objects.is_crashing)
		return site_id(sites, call, trace, short_depth);

	emit_site(sites, ++sites->count, key, depth);
	if (sites->objects.is_crashing)
		return sites->count;
	site = mp_allocate(sizeof *site + key_size);
	site->id = sites->count;
	site->depth = depth;
	memcpy(site->key, key, key_size);
	HASH_ADD(hh, sites->defined, key, key_size, site);
	return site->id;
}

static uint32_t site_of_stack(struct mp_sites *sites, const char *call, const uintptr_t *addresses, uint32_t depth,
                              const struct mp_python_stack *python)
{
	struct backtrace trace = {0};
	find_frames(sites, &trace, addresses, depth, python);
	add_marks(sites, &trace, python);
	return site_id(sites, call, &trace, trace.depth);
}

uint32_t mp_sites_intern_sampled(struct mp_sites *sites, const char *call, const uintptr_t *return_addresses,
                                 uint32_t depth, pid_t thread)
{
	struct mp_python_stack python;
	mp_interpreter_read_thread(&sites->interpreter, thread, &python);
	return site_of_stack(sites, call, return_addresses, depth, &python);
}

uint32_t mp_sites_intern_traceback(struct mp_sites *sites, const char *call, const struct mp_python_place *places,
                                   uint32_t count)
{
	struct backtrace trace = {0};
	for (uint32_t i = 0; i < count; i++)
		add_python_frame(sites, &trace, &places[i]);
	return site_id(sites, call, &trace, trace.depth);
}

static unsigned hash_of(const struct stack_key *key)
{
	return (key->words[0] + key->words[1] * 31 + key->words[2] * 1021) * 0x9e3779b97f4a7c15U >> 32;
}

static struct stack_key first_key(const struct mp_caller *caller)
{
	return (struct stack_key){
	        {(uintptr_t)caller->call, (uintptr_t)caller->return_address, (uintptr_t)caller->frame}};
}

static void clear_stacks(struct mp_sites *sites)
{
	MP_FREE_TABLE(sites->stacks);
	memset(sites->recent, 0, sizeof sites->recent);
}

static struct stack_key python_key(const struct mp_stack *native, uint64_t hash)
{
	return (struct stack_key){{(uintptr_t)native, native->depth, hash}};
}

static struct mp_stack *add_stack(struct mp_sites *sites, struct stack_key key, uint32_t site, uint32_t most_slots)
{
	struct mp_stack *stack = mp_allocate(sizeof *stack + most_slots * sizeof *stack->frames);
	*stack = (struct mp_stack){.key = key, .site = site};
	HASH_ADD_BYHASHVALUE(hh, sites->stacks, key, sizeof stack->key, hash_of(&stack->key), stack);
	return stack;
}

struct cache_miss {
	struct mp_sites *sites;
	const struct mp_caller *caller;
	struct stack_key key;
	bool has_native_stack; // only the Python frames are new
	uint32_t site;         // the result
};

static void unwind_and_cache(void *argument)
{
	struct cache_miss *miss = argument;
	struct mp_sites *sites = miss->sites;
	const struct mp_caller *caller = miss->caller;
	const uintptr_t *epoch_slot = &matchpoint_dlclose_epoch;
	uintptr_t epoch = epoch_slot ? __atomic_load_n(epoch_slot, __ATOMIC_RELAXED) : 0;
	// Frames of varying size, as with alloca, would grow the cache without limit.
	if (epoch != sites->dlclose_epoch || HASH_COUNT(sites->stacks) >= MOST_STACKS) {
		clear_stacks(sites);
		sites->dlclose_epoch = epoch;
		miss->key = first_key(caller);
		miss->has_native_stack = false;
	}
	bool has_python = sites->interpreter.is_readable, may_be_unloaded = false;
	struct mp_frame frames[MP_MOST_NATIVE_FRAMES];
	uintptr_t addresses[MP_MOST_NATIVE_FRAMES];
	uint32_t depth =
	        sites->unwinder->unwind_call(mp_unsigned_address((uintptr_t)caller->return_address), caller->frame,
	                                     frames, has_python ? MP_MOST_NATIVE_FRAMES : MP_MOST_SITE_FRAMES);
	for (uint32_t i = 0; i < depth; i++)
		addresses[i] = frames[i].return_address;
	struct mp_found_object found = {0};
	for (uint32_t i = 0; i < depth && !may_be_unloaded; i++)
		if (!mp_object_holds(&found.info, addresses[i] - 1)) {
			if (!mp_find_object(addresses[i] - 1, &found))
				found.info = (struct dl_phdr_info){0};
			may_be_unloaded = found.may_be_unloaded;
		}
	struct mp_python_stack python;
	uint64_t hash = mp_interpreter_read_own(&sites->interpreter, &python);
	miss->site = site_of_stack(sites, caller->call, addresses, depth, &python);
	if (miss->has_native_stack) {
		add_stack(sites, miss->key, miss->site, 0);
		return;
	}

	struct mp_stack *stack = add_stack(sites, miss->key, has_python ? 0 : miss->site, 1 + depth);
	if (epoch_slot && may_be_unloaded)
		stack->frames[stack->depth++] = (struct mp_frame){epoch, epoch_slot};
	for (const struct mp_frame *frame = frames; frame < frames + depth; frame++)
		if (frame->slot > (const uintptr_t *)caller->frame - 1 &&
		    mp_unsigned_address(*frame->slot) == frame->return_address)
			stack->frames[stack->depth++] = (struct mp_frame){*frame->slot, frame->slot};
	if (has_python)
		add_stack(sites, python_key(stack, hash), miss->site, 0);
}

__attribute__((noinline)) static uint32_t learn_stack(struct mp_sites *sites, const struct mp_caller *caller,
                                                      struct stack_key key, bool has_native_stack)
{
	int saved_errno = errno;
	struct cache_miss miss = {sites, caller, key, has_native_stack, 0};
	mp_call_on_large_stack(unwind_and_cache, &miss);
	errno = saved_errno;
	return miss.site;
}

__attribute__((noinline)) static const struct mp_stack *search_stacks(struct mp_sites *sites, struct stack_key key)
{
	struct mp_stack *stack;
	HASH_FIND_BYHASHVALUE(hh, sites->stacks, &key, sizeof key, hash_of(&key), stack);
	return sites->recent[hash_of(&key) % MP_RECENT_STACKS] = stack;
}

static inline const struct mp_stack *find_stack(struct mp_sites *sites, struct stack_key key)
{
	const struct mp_stack *stack = sites->recent[hash_of(&key) % MP_RECENT_STACKS];
	bool is_it = stack && stack->key.words[0] == key.words[0] && stack->key.words[1] == key.words[1] &&
	             stack->key.words[2] == key.words[2];
	return is_it ? stack : search_stacks(sites, key);
}

__attribute__((noinline)) static uint32_t find_python_site(struct mp_sites *sites, const struct mp_caller *caller,
                                                           const struct mp_stack *native)
{
	struct stack_key key = python_key(native, mp_interpreter_read_own(&sites->interpreter, &sites->python));
	const struct mp_stack *stack = find_stack(sites, key);
	return stack ? stack->site : learn_stack(sites, caller, key, true);
}

// Slots are compared from the innermost outwards. A slot that matches proves that the next frame exists, so the next
// read is safe. The dlclose epoch may change meanwhile, but a library that is on this stack cannot be unloaded.
__attribute__((no_sanitize("address", "thread"))) uint32_t mp_sites_intern(struct mp_sites *sites,
                                                                           const struct mp_caller *caller)
{
	for (struct stack_key key = first_key(caller);;) {
		const struct mp_stack *stack = find_stack(sites, key);
		if (!stack)
			return learn_stack(sites, caller, key, false);
		uint32_t same = 0;
		while (same < stack->depth && *stack->frames[same].slot == stack->frames[same].return_address)
			same++;
		if (same == stack->depth)
			return stack->site ?: find_python_site(sites, caller, stack);
		key = (struct stack_key){{(uintptr_t)stack, same, *stack->frames[same].slot}};
	}
}

void mp_sites_open(struct mp_sites *sites, struct mp_sink *sink, const struct mp_unwinder *unwinder)
{
	sites->objects = (struct mp_objects){.sink = sink, .opened_ns = mp_read_clock(CLOCK_REALTIME)};
	sites->unwinder = unwinder;
	mp_interpreter_find(&sites->interpreter);
	mp_sites_restate(sites);
}

void mp_sites_restate(struct mp_sites *sites)
{
	if (*sites->interpreter.python.version && !sites->interpreter.is_readable)
		MP_EMIT(sites->objects.sink, python_unsupported, .version = sites->interpreter.python.version);
	mp_objects_restate(&sites->objects);
	for (const struct mp_site *site = sites->defined; site; site = site->hh.next)
		emit_site(sites, site->id, site->key, site->depth);
}

void mp_sites_free(struct mp_sites *sites)
{
	mp_objects_free(&sites->objects);
	MP_FREE_TABLE(sites->defined);
	clear_stacks(sites);
}
