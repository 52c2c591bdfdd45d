// Shadow memory: the value that was last assigned to each aligned word. A span map keeps its short spans here, since
// Global Arrays and its like update millions of single elements, and each level of a tree would be a cache miss.
#pragma once

#include "analyze/base/array.h"
#include "analyze/base/map.h"
#include "analyze/passes/bytes/intervals.h"
#include "analyze/passes/bytes/span_value.h"

// It starts zeroed.
struct mp_shadow {
	struct mp_map pages;
	// Only a long span needs the tree, so it is brought up to date then.
	struct mp_interval *tree;
	MP_ARRAY(struct mp_shadow_page *) changed;
};

bool mp_shadow_takes(struct mp_span span);
// These are as for a span map. Only the span to assign must be one that it takes.
void mp_shadow_assign(struct mp_shadow *shadow, struct mp_span span, struct mp_span_value *value);
struct mp_span_value *mp_shadow_newest(struct mp_shadow *shadow, struct mp_span span);
// It also visits some words beside the span, and those without a value.
void mp_shadow_visit(struct mp_shadow *shadow, struct mp_span span,
                     void (*visit)(void *owner, struct mp_span word, const struct mp_span_value *value), void *owner);
void mp_shadow_clear(struct mp_shadow *shadow);
