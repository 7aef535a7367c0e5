/* Makes a warp wait for its last stores before it exits.
 *
 * With a debugger armed, a store that faults after its warp has ended raises no error at all, and an
 * off-by-one in a kernel's last line is just such a store. ptxas's --make-errors-visible-at-exit cures
 * it with an error barrier before each EXIT; this adds the same barrier to code that is already built. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t patched, unpatched; /* functions */
} BarrierCount;

/* A changed copy of a cubin, a fat binary or the runtime's wrapper of one, to give to free(); or NULL
 * when nothing in it could be changed. `major` is the GPU's compute capability. */
void *with_exit_barriers(const void *image, int major, BarrierCount *count);
