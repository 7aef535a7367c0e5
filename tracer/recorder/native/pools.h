/* Frameworks' caching allocators, which hand out arrays from blocks that they keep. */
#pragma once

#include "process.h"

/* Whether this thread is inside PyTorch's allocator, which is then asking the driver for a block. */
bool pools_is_growing(void);

/* Called with the path of each library that appears in a stack for the first time. */
void pools_note_library(const char *path, size_t length);
