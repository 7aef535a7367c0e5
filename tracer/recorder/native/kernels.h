/* Launches, with the kernel's name and its arguments laid out as the kernel sees them. */
#pragma once

#include "call.h"

void kernels_log_launch(Call *call, const CUDA_KERNEL_NODE_PARAMS_v1 *launch);

/* After an unload, the driver may give the same handles to other kernels. */
void kernels_forget(void);
