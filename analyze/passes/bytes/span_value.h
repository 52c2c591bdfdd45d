// What a span map assigns to bytes.
#pragma once

#include <stdint.h>

// The caller's objects begin with this, and are freed with `release` with their last reference.
struct mp_span_value {
	uint64_t number; // higher for newer
	uint64_t references;
	void (*release)(struct mp_span_value *value);
};

static inline void mp_span_value_drop(struct mp_span_value *value)
{
	if (!--value->references)
		value->release(value);
}

// Either may be null.
static inline struct mp_span_value *mp_newer_value(struct mp_span_value *a, struct mp_span_value *b)
{
	return !a || (b && b->number > a->number) ? b : a;
}
