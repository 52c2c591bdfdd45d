#include "analyze/passes/bytes/shadow.h"

#include <sys/param.h>

enum { WORD = 8, PAGE_WORDS = 16, PAGE = WORD * PAGE_WORDS, LONGEST_SPAN = 4 * PAGE };

struct mp_shadow_page {
	struct mp_interval interval; // its stamp is 0 until it is in the tree
	bool has_changed;
	struct mp_span_value *newest, *words[PAGE_WORDS];
};

bool mp_shadow_takes(struct mp_span span)
{
	return span.low >= 0 && span.high - span.low <= LONGEST_SPAN && (span.low | span.high) % WORD == 0;
}

static struct mp_shadow_page *obtain_page(struct mp_shadow *shadow, int64_t number)
{
	struct mp_shadow_page *page = mp_map_get(&shadow->pages, number);
	if (!page) {
		page = mp_allocate_zeroed(1, sizeof *page);
		page->interval.span = (struct mp_span){number * PAGE, (number + 1) * PAGE};
		mp_map_set(&shadow->pages, number, page);
	}
	return page;
}

void mp_shadow_assign(struct mp_shadow *shadow, struct mp_span span, struct mp_span_value *value)
{
	value->references += (span.high - span.low) / WORD;
	for (int64_t at = span.low; at < span.high;) {
		struct mp_shadow_page *page = obtain_page(shadow, at / PAGE);
		if (!page->has_changed)
			MP_PUSH(shadow->changed, page);
		page->has_changed = true;
		page->newest = value;
		for (; at < MIN(span.high, page->interval.span.high); at += WORD) {
			struct mp_span_value **word = &page->words[at % PAGE / WORD];
			if (*word)
				mp_span_value_drop(*word);
			*word = value;
		}
	}
}

static int compare_pages(const void *a, const void *b)
{
	return MP_COMPARE((*(struct mp_shadow_page *const *)a)->newest->number,
	                  (*(struct mp_shadow_page *const *)b)->newest->number);
}

static struct mp_interval *update_tree(struct mp_shadow *shadow)
{
	MP_SORT(shadow->changed, compare_pages);
	MP_EACH (each, shadow->changed) {
		struct mp_interval *interval = &(*each)->interval;
		if (!interval->stamp)
			mp_intervals_add(&shadow->tree, interval);
		mp_intervals_renew(shadow->tree, interval, (*each)->newest->number);
		(*each)->has_changed = false;
	}
	shadow->changed.count = 0;
	return shadow->tree;
}

// For a span of a few pages.
static struct mp_span_value *newest_of_words(const struct mp_shadow *shadow, int64_t low, int64_t high)
{
	struct mp_span_value *newest = NULL;
	for (int64_t number = low / PAGE; low < high && number * PAGE < high; number++) {
		const struct mp_shadow_page *page = mp_map_get(&shadow->pages, number);
		for (int64_t word = MAX(low, number * PAGE) / WORD;
		     page && word * WORD < MIN(high, page->interval.span.high); word++)
			newest = mp_newer_value(newest, page->words[word % PAGE_WORDS]);
	}
	return newest;
}

struct mp_span_value *mp_shadow_newest(struct mp_shadow *shadow, struct mp_span span)
{
	if (!shadow->pages.count)
		return NULL;
	span.low = MAX(span.low, 0);
	if (span.high - span.low <= LONGEST_SPAN)
		return newest_of_words(shadow, span.low, span.high);
	struct mp_span whole = {roundup(span.low, PAGE), span.high / PAGE * PAGE};
	const struct mp_shadow_page *page = (struct mp_shadow_page *)mp_intervals_newest(update_tree(shadow), whole);
	return mp_newer_value(page ? page->newest : NULL,
	                      mp_newer_value(newest_of_words(shadow, span.low, whole.low),
	                                     newest_of_words(shadow, whole.high, span.high)));
}

struct visitor {
	void (*visit)(void *owner, struct mp_span word, const struct mp_span_value *value);
	void *owner;
};

static bool visit_page(void *owner, struct mp_interval *interval)
{
	const struct visitor *visitor = owner;
	for (int64_t at = interval->span.low; at < interval->span.high; at += WORD)
		visitor->visit(visitor->owner, (struct mp_span){at, at + WORD},
		               ((struct mp_shadow_page *)interval)->words[at % PAGE / WORD]);
	return false;
}

void mp_shadow_visit(struct mp_shadow *shadow, struct mp_span span,
                     void (*visit)(void *owner, struct mp_span word, const struct mp_span_value *value), void *owner)
{
	mp_intervals_search(update_tree(shadow), span, visit_page, &(struct visitor){visit, owner});
}

void mp_shadow_clear(struct mp_shadow *shadow)
{
	MP_SLOTS_EACH (slot, &shadow->pages) {
		struct mp_shadow_page *page = slot->value;
		for (int word = 0; word < PAGE_WORDS; word++)
			if (page->words[word])
				mp_span_value_drop(page->words[word]);
		free(page);
	}
	mp_map_clear(&shadow->pages);
	free(shadow->changed.items);
	*shadow = (struct mp_shadow){0};
}
