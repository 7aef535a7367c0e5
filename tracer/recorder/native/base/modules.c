#include "base/modules.h"

#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char __etext[] __attribute__((visibility("hidden")));

typedef struct {
    uintptr_t address;
    Module *module;
} Search;

static int visit(struct dl_phdr_info *info, size_t size, void *argument) {
    (void)size;
    Search *search = argument;
    Module module = {.name = info->dlpi_name, .bias = info->dlpi_addr, .start = UINTPTR_MAX};
    bool holds = false;
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++) {
        uintptr_t start = module.bias + segment->p_vaddr;
        if (segment->p_type == PT_GNU_EH_FRAME) module.unwind_index = (const uint8_t *)start;
        if (segment->p_type != PT_LOAD) continue;
        holds |= search->address - start < segment->p_memsz;
        module.start = smaller(module.start, start);
        module.end = larger(module.end, start + segment->p_memsz);
    }
    if (holds) *search->module = module;
    return holds;
}

bool module_at(uintptr_t address, Module *module) { return dl_iterate_phdr(visit, &(Search){address, module}); }

bool module_is_ours(uintptr_t address) { return address >= (uintptr_t)__ehdr_start && address < (uintptr_t)__etext; }

bool module_is_driver(uintptr_t address) {
    Module module;
    return module_at(address, &module) && (strstr(module.name, "libcuda.so") || strstr(module.name, "libcudadebugger"));
}

/* The kernel's name for a mapped file, which stays right after the program changes directory. */
static size_t mapped_path(uintptr_t address, char *path, size_t capacity) {
    int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    if (maps < 0) return 0;
    char text[1024];
    uintptr_t bounds[2] = {0, 0};
    size_t field = 0, length = 0;
    bool found = false;
    for (ssize_t size; !found && (size = read(maps, text, sizeof text)) > 0;) {
        for (const char *c = text; c < text + size && !found; c++) {
            if (*c == '\n') {
                found = bounds[0] <= address && address < bounds[1];
                if (!found) bounds[0] = bounds[1] = field = length = 0;
            } else if (field < 2 && (*c == '-' || *c == ' ')) {
                field++;
            } else if (field < 2) {
                bounds[field] = bounds[field] * 16 + (uintptr_t)(*c <= '9' ? *c - '0' : *c - 'a' + 10);
            } else if ((length || *c == '/') && length < capacity) {
                path[length++] = *c;
            }
        }
    }
    close(maps);
    return found ? length : 0;
}

size_t module_path(const Module *module, uintptr_t address, char *path, size_t capacity) {
    if (module->name[0] != '/') return mapped_path(address, path, capacity);
    size_t length = strnlen(module->name, capacity);
    memcpy(path, module->name, length);
    return length;
}
