#include "cubin.h"

#include <dlfcn.h>
#include <elf.h>
#include <stdlib.h>
#include <string.h>

enum { KIND_CUBIN = 2, LZ4 = 0x2000, ZSTD = 0x8000, SIZED_RECORD = 4, KPARAM_INFO = 0x17, KPARAM_INFO_V2 = 0x45 };

static uint64_t number(const char *at, size_t bytes) {
    uint64_t value = 0;
    return memcpy(&value, at, bytes), value;
}

static const char *unpacked(const char *entry) {
    const char *payload = entry + number(entry + 4, 4);
    size_t packed_size = number(entry + 16, 4), flags = number(entry + 40, 8), size = number(entry + 56, 8);
    if (!(flags & (LZ4 | ZSTD))) return payload;
    char *cubin = malloc(size);
    if (flags & ZSTD) {
        size_t (*unpack)(void *, size_t, const void *, size_t) = dlsym(dlopen("libzstd.so.1", RTLD_LAZY), "ZSTD_decompress");
        return unpack && unpack(cubin, size, payload, packed_size) == size ? cubin : NULL;
    }
    int (*unpack)(const void *, void *, int, int) = dlsym(dlopen("liblz4.so.1", RTLD_LAZY), "LZ4_decompress_safe");
    return unpack && unpack(payload, cubin, packed_size, size) == (int)size ? cubin : NULL;
}

const char *cubin_in(const char *image) {
    if (!strncmp(image, ELFMAG, SELFMAG)) return image;
    if (strncmp(image, FATBIN_MAGIC, 4)) return NULL;
    const char *entry = image + 16, *end = entry + number(image + 8, 8);
    for (; entry < end; entry += number(entry + 4, 4) + number(entry + 8, 8))
        if (number(entry, 2) == KIND_CUBIN && number(entry + 28, 4) == 90) return unpacked(entry);
    return NULL;
}

static const Elf64_Shdr *sections_of(const char *cubin) { return (const void *)(cubin + ((const Elf64_Ehdr *)cubin)->e_shoff); }

static const Elf64_Shdr *section(const char *cubin, const char *prefix, const char *rest) {
    const Elf64_Ehdr *elf = (const void *)cubin;
    const Elf64_Shdr *sections = sections_of(cubin);
    for (size_t i = 0; i < elf->e_shnum; i++) {
        const char *name = cubin + sections[elf->e_shstrndx].sh_offset + sections[i].sh_name;
        if (!strncmp(name, prefix, strlen(prefix)) && !strcmp(name + strlen(prefix), rest)) return &sections[i];
    }
    return NULL;
}

bool cubin_has_kernel(const char *cubin, const char *kernel) { return section(cubin, ".nv.info.", kernel); }

bool cubin_parameter(const char *cubin, const char *kernel, size_t index, size_t *offset, size_t *size) {
    const Elf64_Shdr *info = section(cubin, ".nv.info.", kernel);
    const char *record = cubin + info->sh_offset, *end = record + info->sh_size;
    for (; record < end; record += 4 + (record[0] == SIZED_RECORD ? number(record + 2, 2) : 0)) {
        if ((record[1] != KPARAM_INFO && record[1] != KPARAM_INFO_V2) || number(record + 8, 2) != index) continue;
        *offset = number(record + 10, 2);
        *size = record[1] == KPARAM_INFO ? number(record + 12, 4) >> 18 : number(record + 12, 2);
        return true;
    }
    return false;
}

void *cubin_new_variable(const char *cubin, const char *name, size_t *size) {
    const Elf64_Shdr *sections = sections_of(cubin), *table = section(cubin, ".symtab", "");
    const Elf64_Sym *symbols = (const void *)(cubin + table->sh_offset);
    for (const Elf64_Sym *symbol = symbols; symbol < symbols + table->sh_size / sizeof *symbol; symbol++) {
        void *memory;
        if (strcmp(cubin + sections[table->sh_link].sh_offset + symbol->st_name, name)) continue;
        if (posix_memalign(&memory, 256, *size = symbol->st_size)) return NULL;
        const Elf64_Shdr *home = &sections[symbol->st_shndx];
        if (home == section(cubin, ".nv.global", "")) return memset(memory, 0, *size);
        return memcpy(memory, cubin + home->sh_offset + symbol->st_value, *size);
    }
    return NULL;
}
