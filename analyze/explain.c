#include "analyze/explain.h"

bool mp_explain(const char *folder, const struct mp_explain_options *options, FILE *out, struct mp_verdict *verdict,
                struct mp_error *error)
{
	(void)options, (void)out, (void)verdict;
	return mp_error_set(error, "cannot read %s: this build has no trace reader", folder);
}
