/* The stub's tensor maps. Their bytes tell one from another, and are not laid out as a GPU's. */
#include <string.h>

#include "stub.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define SHAPE CUtensorMap *map, int type, cuuint32_t rank, void *address, const cuuint64_t *sizes, const cuuint64_t *strides
#define OPTIONS int swizzle, int promotion, int fill

static CUresult encode(SHAPE) {
    if (!rank || rank > 5 || (uintptr_t)address % 16) return CUDA_ERROR_INVALID_VALUE;
    *map = (CUtensorMap){{(uintptr_t)address, 1 << 21 | (cuuint64_t)type}};
    memcpy(map->opaque + 2, sizes, rank * sizeof *sizes);
    if (rank > 1) memcpy(map->opaque + 7, strides, (rank - 1) * sizeof *strides);
    return 0;
}

CUresult cuTensorMapEncodeTiled(SHAPE, const cuuint32_t *box, const cuuint32_t *steps, int interleave, OPTIONS) {
    return encode(map, type, rank, address, sizes, strides);
}

CUresult cuTensorMapEncodeIm2col(SHAPE, const int *lower, const int *upper, cuuint32_t channels, cuuint32_t pixels,
                                 const cuuint32_t *steps, int interleave, OPTIONS) {
    return encode(map, type, rank, address, sizes, strides);
}

CUresult cuTensorMapEncodeIm2colWide(SHAPE, int lower, int upper, cuuint32_t channels, cuuint32_t pixels,
                                     const cuuint32_t *steps, int interleave, int mode, OPTIONS) {
    return fill == 1 && mode == 1 ? encode(map, type, rank, address, sizes, strides) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuTensorMapReplaceAddress(CUtensorMap *map, void *address) {
    return (uintptr_t)address % 16 ? CUDA_ERROR_INVALID_VALUE : (map->opaque[0] = (uintptr_t)address, 0);
}
