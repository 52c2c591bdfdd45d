#include "analyze/base/files.h"

#include "analyze/base/text.h"

char *mp_temporary_template(void)
{
	const char *folder = getenv("TMPDIR");
	return mp_format("%s/matchpoint-XXXXXX", folder && *folder ? folder : P_tmpdir);
}
