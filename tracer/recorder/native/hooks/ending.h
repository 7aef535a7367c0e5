/* The end of the process: the last chance to see a fault in a launch that nobody waited for. */
#pragma once

#include "base/process.h"

/* Called after each launch and guard. Exit handlers run newest first, so ours precedes the CUDA runtime's. */
void ending_watch(void);

bool ending_has_begun(void);
