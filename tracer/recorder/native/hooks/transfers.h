/* Copies and memsets of any shape, as rows of bytes a pitch apart. */
#pragma once

#include "calls/call.h"

void transfers_log_copy(Call *call, Direction direction, uint64_t destination, uint64_t source, size_t size);
void transfers_log_copy_3d(Call *call, const CUDA_MEMCPY3D *copy);
void transfers_log_memset(Call *call, const CUDA_MEMSET_NODE_PARAMS *fill);
void transfers_log_value(Call *call, uint64_t destination, uint64_t value, uint32_t size);

/* A write of bytes that are no copy of any others. One of unknown size claims up to `limit` bytes of its buffer. */
void transfers_log_computed(Call *call, uint64_t destination, size_t size);
void transfers_log_unsized(Call *call, uint64_t destination, size_t limit);

/* The same copy, as one slice. NULL gives one with no slices. */
CUDA_MEMCPY3D transfers_as_3d(const CUDA_MEMCPY2D *copy);
