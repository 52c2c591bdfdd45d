// Maps each byte of memory to the value that was last assigned to it. Assigning a span takes logarithmic time on
// average, and so does finding the newest value within a span.
#pragma once

#include "analyze/passes/bytes/shadow.h"

// It starts zeroed. A byte's value is the newer of those that the tree and the shadow have for it.
struct mp_span_map {
	struct mp_interval *root;
	struct mp_shadow shadow;
	struct mp_span_value *newest; // of all, or null
};

// No value in the map may be newer, and its number must not be 0.
void mp_span_map_assign(struct mp_span_map *map, const struct mp_span *spans, size_t count,
                        struct mp_span_value *value);
// Null if no byte there has a value.
struct mp_span_value *mp_span_map_newest(struct mp_span_map *map, struct mp_span span);
// Counts the bytes of the span that have its newest value, and widens `hull` over them.
uint64_t mp_span_map_count(struct mp_span_map *map, struct mp_span span, const struct mp_span_value *value,
                           struct mp_span *hull);
void mp_span_map_clear(struct mp_span_map *map);
