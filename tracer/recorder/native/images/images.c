#include "images/images.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

enum { WRAPPER_MAGIC = 0x466243B1, LINKED_WRAPPER = 2 };

typedef struct {
    uint32_t magic, version;
    const void *fatbin;
    void *const *parts; /* of a program built with -rdc: the fat binaries that were linked, up to a NULL */
} Wrapper;

struct Image {
    Wrapper wrapper;
    void *code;
    void *parts[];
};

/* PTX is text, and may end within four bytes. */
static bool starts_with(const void *image, const void *magic) { return !strncmp(image, magic, sizeof(uint32_t)); }

static Image *holding(void *code, size_t parts) {
    Image *image = code || parts ? calloc(1, sizeof *image + (parts + 1) * sizeof *image->parts) : NULL;
    if (image) image->code = code;
    else free(code);
    return image;
}

/* With no cubin for its GPU, the driver compiles the parts and links them anew. */
static Image *from_parts(const Wrapper *wrapper, const Targets *targets) {
    size_t count = 0;
    while (wrapper->parts[count]) count++;
    Image *image = holding(NULL, count);
    for (size_t i = 0; image && i < count; i++)
        if (!is_fatbin(wrapper->parts[i]) || !(image->parts[i] = fatbin_with_barriers(wrapper->parts[i], SIZE_MAX, targets).start))
            image_free(EXCHANGE(image, NULL));
    if (image) image->wrapper = (Wrapper){wrapper->magic, wrapper->version, wrapper->fatbin, image->parts};
    return image;
}

static Image *from_wrapper(const Wrapper *wrapper, const Targets *targets) {
    if (!is_fatbin(wrapper->fatbin)) return NULL;
    if (wrapper->version == LINKED_WRAPPER && wrapper->parts && fatbin_needs_compiling(wrapper->fatbin, targets))
        return from_parts(wrapper, targets);
    Image *image = holding(fatbin_with_barriers(wrapper->fatbin, SIZE_MAX, targets).start, 0);
    if (image) image->wrapper = (Wrapper){wrapper->magic, wrapper->version, image->code, wrapper->parts};
    return image;
}

Image *image_with_barriers(const void *original, size_t limit, const Targets *targets) {
    if (limit == SIZE_MAX && starts_with(original, &(uint32_t){WRAPPER_MAGIC})) return from_wrapper(original, targets);
    if (is_fatbin(original)) return holding(fatbin_with_barriers(original, limit, targets).start, 0);
    if (!starts_with(original, ELFMAG)) return holding(fatbin_of_ptx(original, targets).start, 0);
    Bytes cubin = cubin_with_barriers(original, limit);
    if (cubin.start) cubin_list_functions(cubin, targets->has_barriers);
    return holding(cubin.start, 0);
}

Bytes image_code_for(const void *image, size_t limit, int architecture, size_t most) {
    if (limit == SIZE_MAX && starts_with(image, &(uint32_t){WRAPPER_MAGIC})) image = ((const Wrapper *)image)->fatbin;
    if (is_fatbin(image)) return fatbin_code_for(image, limit, architecture, most);
    size_t size = starts_with(image, ELFMAG) ? cubin_size(image, limit) : strnlen(image, limit);
    return size <= most ? copy_of((Bytes){(uint8_t *)image, size}) : (Bytes){0};
}

void image_list_kernels(Bytes code, void (*visit)(const char *, size_t)) {
    if (code.size < SELFMAG || memcmp(code.start, ELFMAG, SELFMAG)) ptx_list_kernels(code, visit);
    else if (cubin_size(code.start, code.size)) cubin_list_functions(code, visit);
}

const void *image_data(const Image *image) { return image->wrapper.magic ? &image->wrapper : image->code; }

void image_free(Image *image) {
    if (!image) return;
    for (void **part = image->parts; *part; part++) free(*part);
    free(image->code);
    free(image);
}
