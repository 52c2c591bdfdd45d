// Unit tests: a failed CHECK ends the program, and RUN prints the line that tests/run counts.
#pragma once

#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition)                                                                                               \
	do {                                                                                                           \
		if (!(condition)) {                                                                                    \
			printf("FAIL %s:%d: %s\n", __FILE__, __LINE__, #condition);                                    \
			fflush(stdout);                                                                                \
			abort();                                                                                       \
		}                                                                                                      \
	} while (0)

#define RUN(test)                                                                                                      \
	do {                                                                                                           \
		test();                                                                                                \
		printf("ok   %s: %s\n", __FILE__, #test);                                                              \
		fflush(stdout);                                                                                        \
	} while (0)
