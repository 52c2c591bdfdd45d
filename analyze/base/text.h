// Strings, and users' text made safe to show.
#pragma once

#include <stdarg.h>
#include <stdio.h>

// The caller frees the result.
char *mp_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
char *mp_vformat(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

// A copy that is valid UTF-8 with no control characters: such bytes become \x1b and the like. The caller frees it.
char *mp_plain(const char *text);
void mp_put_plain(FILE *out, const char *text);
