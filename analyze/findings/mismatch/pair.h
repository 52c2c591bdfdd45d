// Findings about a message and the receive that took it.
#pragma once

#include "analyze/analysis.h"

// Counts an occurrence, locates both calls, and in a new finding puts them side by side.
struct mp_finding *mp_find_pair(struct mp_analysis *analysis, struct mp_fault fault,
                                const struct mp_operation *receive);
