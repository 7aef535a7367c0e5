#include "images/unpacking.h"

#include <dlfcn.h>
#include <stdlib.h>

enum { MAX_UNPACKED_BYTES = 256 << 20 };

static bool unpack_with(void *library, Packing packing, const void *data, size_t packed_size, Bytes into) {
    if (packing == PACKED_ZSTD) {
        size_t (*decompress)(void *, size_t, const void *, size_t) = dlsym(library, "ZSTD_decompress");
        return decompress && decompress(into.start, into.size, data, packed_size) == into.size;
    }
    int (*decompress)(const void *, void *, int, int) = dlsym(library, "LZ4_decompress_safe");
    return decompress && decompress(data, into.start, (int)packed_size, (int)into.size) == (int)into.size;
}

/* The library is closed again, or it would stand in for a release of it that the program loads later. */
Bytes unpack(Packing packing, const void *data, size_t packed_size, size_t size) {
    if (size > MAX_UNPACKED_BYTES) return (Bytes){0};
    void *library = dlopen(packing == PACKED_ZSTD ? "libzstd.so.1" : "liblz4.so.1", RTLD_LAZY | RTLD_LOCAL);
    Bytes unpacked = {library ? malloc(size) : NULL, size};
    if (unpacked.start && !unpack_with(library, packing, data, packed_size, unpacked)) free(EXCHANGE(unpacked.start, NULL));
    if (library) dlclose(library);
    else dlerror();
    return unpacked;
}
