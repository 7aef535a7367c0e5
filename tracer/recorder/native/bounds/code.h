/* The code of the program's own kernels, saved as it is loaded: the bounds check reads it from there. */
#pragma once

#include "driver/cuda_types.h"
#include "images/fatbins.h"
#include "ledger/layout.h"

/* Where a kernel's code is: in the file PID.IMAGE.ARCHITECTURE.code. There is one for each kernel of an image. */
typedef struct {
    uint32_t image, architecture; /* the image is 0 when it is not known, or was not saved */
    Ref name;
} KernelCode;

/* `handle` is the module or library that the driver made of `image`, of which `limit` bytes can be read.
 * `frame` is the hook's. True when the code is the program's own. */
bool code_loaded(void *const *frame, const void *handle, const void *image, size_t limit, const Targets *targets);
void code_unloaded(const void *handle);

/* The blob that launches of a kernel are to give as its name; 0 for a library's kernel. Takes the store's lock. */
Ref code_name_for(CUfunction handle, const char *name);

/* NULL for a library's kernel. */
const KernelCode *code_of(Ref name);
