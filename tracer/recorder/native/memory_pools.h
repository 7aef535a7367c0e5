/* The driver's pools for stream-ordered allocation. */
#pragma once

#include "driver.h"

/* Whether a guarded buffer on `device` can stand for one from `pool`: it is plain memory of that device,
 * with no size limit, and is not for export. NULL is the device's current pool. */
bool memory_pool_is_plain(CUmemoryPool pool, CUdevice device);
