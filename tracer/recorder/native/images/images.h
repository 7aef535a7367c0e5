/* GPU code in any form that the driver loads: a cubin, PTX, a fat binary, or the runtime's wrapper of one. */
#pragma once

#include "images/fatbins.h"

typedef struct Image Image;

/* A changed copy in which every kernel has exit barriers, or NULL. `limit` is as much as can be read. */
Image *image_with_barriers(const void *original, size_t limit, const Targets *targets);

const void *image_data(const Image *image);
void image_free(Image *image);

/* A copy of the cubin that a GPU of this architecture runs, or of the PTX that is compiled for it. None past `most` bytes. */
Bytes image_code_for(const void *image, size_t limit, int architecture, size_t most);

void image_list_kernels(Bytes code, void (*visit)(const char *name, size_t length));
