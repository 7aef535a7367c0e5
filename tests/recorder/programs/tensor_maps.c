#include "scenario.h"

enum { FLOAT16 = 6, FLOAT32 = 7, PACKED_4_BITS = 13 };

static const cuuint32_t ones[] = {1, 1, 1, 1, 1};

static CUresult encode_rows(CUtensorMap *map, CUdeviceptr address, cuuint64_t rows) {
    return cuTensorMapEncodeTiled(map, FLOAT32, 2, BYTES(address), (cuuint64_t[]){64, rows}, (cuuint64_t[]){256}, ones, ones, 0, 0, 0, 0);
}

SCENARIO(kinds) {
    CUtensorMap map;
    CUdeviceptr address = allocate(4096);
    const cuuint64_t sizes[] = {8, 4, 3, 2, 5}, strides[] = {16, 64, 192, 384};
    OK(encode_rows(&map, address, 16));
    OK(cuTensorMapEncodeTiled(&map, PACKED_4_BITS, 1, BYTES(address), sizes, NULL, ones, ones, 0, 0, 0, 0));
    OK(cuTensorMapEncodeIm2col(&map, FLOAT16, 5, BYTES(address), sizes, strides, NULL, NULL, 8, 4, ones, 0, 0, 0, 0));
    OK(cuTensorMapEncodeIm2colWide(&map, FLOAT16, 3, BYTES(address), sizes, strides, 0, 0, 8, 4, ones, 1, 1, 0, 0, 1));
    CHECK(encode_rows(&map, address + 1, 16) == CUDA_ERROR_INVALID_VALUE);
    for (size_t i = 0; i < sizeof map; i++) printf("%02x", ((unsigned char *)&map)[i]);
}

SCENARIO(replaced) {
    CUtensorMap map, other, foreign = {{1, 2, 3}};
    CUdeviceptr first = allocate(4096), second = allocate(4096);
    OK(encode_rows(&map, first, 16));
    OK(encode_rows(&other, first, 8));
    map.opaque[1] &= ~(1u << 21); /* as CUTLASS does */
    OK(cuTensorMapReplaceAddress(&map, BYTES(second)));
    CHECK(cuTensorMapReplaceAddress(&map, BYTES(second + 1)) == CUDA_ERROR_INVALID_VALUE);
    OK(cuTensorMapReplaceAddress(&map, BYTES(first)));
    OK(cuTensorMapReplaceAddress(&foreign, BYTES(first)));
}

/* One map is encoded at the start, and `number` others over and over. */
SCENARIO(long_run) {
    CUtensorMap map;
    CUdeviceptr address = allocate(4096);
    OK(encode_rows(&map, address, 1 << 20));
    for (int turn = 0; turn < 60000; turn++) OK(encode_rows(&map, address, 1 + turn % number));
}
