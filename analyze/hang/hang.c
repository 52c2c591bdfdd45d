#include "analyze/analysis.h"

const struct mp_check mp_hang_check = {0};
