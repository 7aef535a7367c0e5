/* Launches, with the kernel's name and its arguments laid out as the kernel sees them. */
#pragma once

#include "calls/call.h"

typedef struct {
    size_t argument_bytes;
    bool may_hide_fault; /* a debugger is armed, and the kernel is not known to have exit barriers */
} LaunchFacts;

LaunchFacts kernels_log_launch(Call *call, const CUDA_KERNEL_NODE_PARAMS_v1 *launch);

/* Whether that is so for any kernel that has been put into a graph. */
bool kernels_in_graphs_may_hide_faults(void);

/* A kernel of this name is being loaded with exit barriers. */
void kernels_note_barriers(const char *name, size_t length);

/* Some of those were loaded without them after all, so no name can be relied on. */
void kernels_doubt_barriers(void);

/* After an unload, the driver may give the same handles to other kernels. */
void kernels_forget(void);
