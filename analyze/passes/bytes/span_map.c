#include "analyze/passes/bytes/span_map.h"

#include <sys/param.h>

// Pieces are disjoint.
struct piece {
	struct mp_interval interval;
	struct mp_span_value *value;
};

static void add_piece(struct mp_span_map *map, struct mp_span span, struct mp_span_value *value)
{
	if (span.low >= span.high)
		return;
	struct piece *piece = mp_allocate(sizeof *piece);
	*piece = (struct piece){{span, .stamp = value->number}, value};
	value->references++;
	mp_intervals_add(&map->root, &piece->interval);
}

static void erase(struct mp_span_map *map, struct mp_span span)
{
	for (struct piece *piece; (piece = (struct piece *)mp_intervals_find(map->root, span)); free(piece)) {
		mp_intervals_remove(&map->root, &piece->interval);
		add_piece(map, (struct mp_span){piece->interval.span.low, span.low}, piece->value);
		add_piece(map, (struct mp_span){span.high, piece->interval.span.high}, piece->value);
		mp_span_value_drop(piece->value);
	}
}

static void assign_in_tree(struct mp_span_map *map, struct mp_span span, struct mp_span_value *value)
{
	value->references++;
	struct piece *piece = (struct piece *)mp_intervals_find(map->root, span);
	// Programs come back to the same elements.
	if (piece && piece->interval.span.low == span.low && piece->interval.span.high == span.high) {
		mp_span_value_drop(piece->value);
		piece->value = value;
		return mp_intervals_renew(map->root, &piece->interval, value->number);
	}
	if (piece)
		erase(map, span);
	add_piece(map, span, value);
	mp_span_value_drop(value);
}

// The pieces of a scattered datatype may lie far apart, and each would then take a page of the shadow.
void mp_span_map_assign(struct mp_span_map *map, const struct mp_span *spans, size_t count, struct mp_span_value *value)
{
	if (count == 1 && mp_shadow_takes(*spans))
		mp_shadow_assign(&map->shadow, *spans, value);
	else
		for (size_t i = 0; i < count; i++)
			assign_in_tree(map, spans[i], value);
	if (count)
		map->newest = value;
}

struct mp_span_value *mp_span_map_newest(struct mp_span_map *map, struct mp_span span)
{
	const struct piece *piece = (struct piece *)mp_intervals_newest(map->root, span);
	return mp_newer_value(piece ? piece->value : NULL, mp_shadow_newest(&map->shadow, span));
}

struct counting {
	struct mp_span span, *hull;
	const struct mp_span_value *value;
	uint64_t bytes;
};

static void count_bytes(void *owner, struct mp_span span, const struct mp_span_value *value)
{
	struct counting *counting = owner;
	int64_t low = MAX(span.low, counting->span.low), high = MIN(span.high, counting->span.high);
	if (value == counting->value && low < high) {
		counting->bytes += high - low;
		*counting->hull = (struct mp_span){MIN(low, counting->hull->low), MAX(high, counting->hull->high)};
	}
}

static bool count_piece(void *owner, struct mp_interval *interval)
{
	count_bytes(owner, interval->span, ((struct piece *)interval)->value);
	return false;
}

uint64_t mp_span_map_count(struct mp_span_map *map, struct mp_span span, const struct mp_span_value *value,
                           struct mp_span *hull)
{
	struct counting counting = {span, hull, value, 0};
	mp_intervals_search(map->root, span, count_piece, &counting);
	mp_shadow_visit(&map->shadow, span, count_bytes, &counting);
	return counting.bytes;
}

static void free_pieces(struct mp_interval *tree)
{
	if (!tree)
		return;
	free_pieces(tree->children[0]);
	free_pieces(tree->children[1]);
	mp_span_value_drop(((struct piece *)tree)->value);
	free(tree);
}

void mp_span_map_clear(struct mp_span_map *map)
{
	free_pieces(map->root);
	mp_shadow_clear(&map->shadow);
	*map = (struct mp_span_map){0};
}
