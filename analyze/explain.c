#include "analyze/explain.h"

#include "analyze/report/report.h"

bool mp_explain_recording(const struct mp_recording *recording, const struct mp_explain_options *options, FILE *out,
                          struct mp_verdict *verdict, struct mp_error *error)
{
	(void)error;
	struct mp_analysis *analysis = mp_analysis_create(options);
	mp_analysis_run(analysis, recording);
	if (out)
		mp_report(analysis, out);
	*verdict = mp_analysis_verdict(analysis);
	mp_analysis_destroy(analysis);
	return true;
}

bool mp_explain(const char *folder, const struct mp_explain_options *options, FILE *out, struct mp_verdict *verdict,
                struct mp_error *error)
{
	struct mp_recording *recording = mp_recording_open(folder, error);
	if (!recording)
		return false;
	bool is_done = mp_explain_recording(recording, options, out, verdict, error);
	mp_recording_close(recording);
	return is_done;
}
