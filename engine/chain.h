// An intrusive circular list. A head is a link that belongs to no item.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MP_CONTAINER(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

struct mp_chain {
	struct mp_chain *next, *previous;
};

// The body may remove the current link.
#define MP_CHAIN_EACH(link, head)                                                                                      \
	for (struct mp_chain *link = (head)->next, *link##_next = link->next; link != (head);                          \
	     link = link##_next, link##_next = link->next)

static inline void mp_chain_init(struct mp_chain *head)
{
	head->next = head->previous = head;
}

static inline bool mp_chain_is_empty(const struct mp_chain *head)
{
	return head->next == head;
}

// Puts `link` just before `place`, which for a head is at the end.
static inline void mp_chain_append(struct mp_chain *place, struct mp_chain *link)
{
	link->next = place;
	link->previous = place->previous;
	place->previous->next = link;
	place->previous = link;
}

// Leaves the link as an empty chain, so removing it again is harmless.
static inline void mp_chain_remove(struct mp_chain *link)
{
	link->previous->next = link->next;
	link->next->previous = link->previous;
	mp_chain_init(link);
}
