/* Stream callbacks that have yet to run. The driver calls them even after a fault, with its error, and a
 * program may be waiting for that. */
#pragma once

#include "driver/cuda_types.h"

CUresult callbacks_add(CUresult (*add)(CUstream, CUstreamCallback, void *, unsigned), CUstream stream,
                       CUstreamCallback function, void *data, unsigned flags);

/* Call those that a held driver never will, oldest first. */
void callbacks_fail_with(CUresult error);
