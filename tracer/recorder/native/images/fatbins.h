/* A fat binary holds cubins for several GPUs, and PTX for the driver to compile for any other. */
#pragma once

#include "images/cubins.h"

typedef struct {
    const int *architectures; /* of the GPUs present; 90 is sm_90 */
    size_t count;
    void (*has_barriers)(const char *kernel, size_t length); /* told of each kernel that will have them */
} Targets;

bool is_fatbin(const void *image);

/* A copy in which the code that the GPUs will run has exit barriers, or none if some of it cannot have them. */
Bytes fatbin_with_barriers(const void *fatbin, size_t limit, const Targets *targets);

/* Whether some GPU has no cubin in it. */
bool fatbin_needs_compiling(const void *fatbin, const Targets *targets);

/* A fat binary of this PTX alone, which only there can be given the compiler's option for barriers. */
Bytes fatbin_of_ptx(const char *ptx, const Targets *targets);

/* As image_code_for. */
Bytes fatbin_code_for(const void *fatbin, size_t limit, int architecture, size_t most);

void ptx_list_kernels(Bytes ptx, void (*visit)(const char *name, size_t length));
