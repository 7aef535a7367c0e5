/* Copies and memsets of any shape, as rows of bytes a pitch apart. */
#pragma once

#include "call.h"

void transfers_log_copy(Call *call, Direction direction, uint64_t destination, uint64_t source, size_t size);
void transfers_log_copy_3d(Call *call, const CUDA_MEMCPY3D *copy);
void transfers_log_memset(Call *call, const CUDA_MEMSET_NODE_PARAMS *fill);

/* The same copy, as one slice. NULL gives one with no slices. */
CUDA_MEMCPY3D transfers_as_3d(const CUDA_MEMCPY2D *copy);
