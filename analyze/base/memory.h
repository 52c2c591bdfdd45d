// The allocators and the intrusive list. They are plain headers: the analyzer links none of the engine.
#pragma once

#include <string.h>

#include "engine/chain.h"
#include "engine/memory.h"

static inline char *mp_copy_text(const char *text)
{
	return mp_must(strdup(text));
}
