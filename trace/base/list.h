// An intrusive circular list. A head is a link that belongs to no item.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MP_CONTAINER(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

struct mp_list {
	struct mp_list *next, *previous;
};

// The body may remove the current link.
#define MP_LIST_EACH(link, head)                                                                                       \
	for (struct mp_list *link = (head)->next, *link##_next = link->next; link != (head);                           \
	     link = link##_next, link##_next = link->next)

// `item` points at each object of the list in turn. The body may remove the current one.
#define MP_ITEMS_EACH(type, item, head, member)                                                                        \
	for (type *item = MP_CONTAINER((head)->next, type, member), *item##_next;                                      \
	     mp_list_link(item, offsetof(type, member)) != (head) &&                                                   \
	     (item##_next = MP_CONTAINER(item->member.next, type, member), 1);                                         \
	     item = item##_next)

static inline const struct mp_list *mp_list_link(const void *item, size_t offset)
{
	return (const void *)((const char *)item + offset);
}

static inline void mp_list_init(struct mp_list *head)
{
	head->next = head->previous = head;
}

static inline bool mp_list_is_empty(const struct mp_list *head)
{
	return head->next == head;
}

// Puts `link` just before `place`, which for a head is at the end.
static inline void mp_list_append(struct mp_list *place, struct mp_list *link)
{
	link->next = place;
	link->previous = place->previous;
	place->previous->next = link;
	place->previous = link;
}

// Leaves the link as an empty list, so removing it again is harmless.
static inline void mp_list_remove(struct mp_list *link)
{
	link->previous->next = link->next;
	link->next->previous = link->previous;
	mp_list_init(link);
}

// Removes a link and returns it.
static inline struct mp_list *mp_list_take(struct mp_list *link)
{
	mp_list_remove(link);
	return link;
}
