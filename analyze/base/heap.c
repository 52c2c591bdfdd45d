#include "analyze/base/heap.h"

static bool is_before(const struct mp_turn *a, const struct mp_turn *b)
{
	return a->time != b->time ? a->time < b->time : a->tiebreak < b->tiebreak;
}

static void put(struct mp_heap *heap, size_t index, struct mp_turn *turn)
{
	heap->turns.items[index] = turn;
	turn->place = index + 1;
}

static void settle(struct mp_heap *heap, size_t index, struct mp_turn *turn)
{
	struct mp_turn **turns = heap->turns.items;
	size_t count = heap->turns.count;
	for (; index && is_before(turn, turns[(index - 1) / 2]); index = (index - 1) / 2)
		put(heap, index, turns[(index - 1) / 2]);
	for (size_t child; (child = 2 * index + 1) < count; index = child) {
		child += child + 1 < count && is_before(turns[child + 1], turns[child]);
		if (!is_before(turns[child], turn))
			break;
		put(heap, index, turns[child]);
	}
	put(heap, index, turn);
}

void mp_heap_set(struct mp_heap *heap, struct mp_turn *turn)
{
	if (!turn->place) {
		MP_PUSH(heap->turns, turn);
		turn->place = heap->turns.count;
	}
	settle(heap, turn->place - 1, turn);
}

void mp_heap_remove(struct mp_heap *heap, struct mp_turn *turn)
{
	if (!turn->place)
		return;
	struct mp_turn *last = heap->turns.items[--heap->turns.count];
	if (last != turn)
		settle(heap, turn->place - 1, last);
	turn->place = 0;
}
