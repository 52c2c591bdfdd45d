// Why something could not be done, as one line for the user.
#pragma once

#include <stdbool.h>

struct mp_error {
	char text[1024];
};

// Returns false.
bool mp_error_set(struct mp_error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));
