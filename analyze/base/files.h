#pragma once

// A path under $TMPDIR for mkstemp or mkdtemp. The caller frees it.
char *mp_temporary_template(void);
