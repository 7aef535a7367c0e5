/* Frameworks' caching allocators, which hand out arrays from blocks that they keep. */
#pragma once

#include "process.h"

/* Called with the path of each library that appears in a stack for the first time. */
void pools_note_library(const char *path, size_t length);
