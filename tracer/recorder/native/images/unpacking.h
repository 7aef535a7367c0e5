/* The compressed entries of fat binaries. The system's own libraries unpack them. */
#pragma once

#include "images/cubins.h"

typedef enum { PACKED_LZ4, PACKED_ZSTD } Packing;

/* None where the library is missing, or the data does not unpack to `size` bytes. */
Bytes unpack(Packing packing, const void *data, size_t packed_size, size_t size);
