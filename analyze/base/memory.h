// The allocators and the intrusive list. They are plain headers: the analyzer links none of the engine.
#pragma once

#include <string.h>

#include "engine/chain.h"
#include "engine/memory.h"

static inline char *mp_copy_text(const char *text)
{
	return mp_must(strdup(text));
}

// A null replacement is empty, as in events.
static inline void mp_replace_text(char **text, const char *replacement)
{
	free(*text);
	*text = mp_copy_text(replacement ?: "");
}

// `item` points at each object of the chain in turn. The body may remove the current one.
#define MP_ITEMS_EACH(type, item, head, member)                                                                        \
	for (type *item = MP_CONTAINER((head)->next, type, member), *item##_next;                                      \
	     mp_chain_of(item, offsetof(type, member)) != (head) &&                                                    \
	     (item##_next = MP_CONTAINER(item->member.next, type, member), 1);                                         \
	     item = item##_next)

static inline const struct mp_chain *mp_chain_of(const void *item, size_t offset)
{
	return (const void *)((const char *)item + offset);
}
