/* The executable or shared library that holds a host address. None of this needs the store's lock, and
 * none of it may be called with that lock held: it takes the loader's. */
#pragma once

#include "base/process.h"

typedef struct {
    const char *name; /* as the loader has it: empty for the executable, and perhaps relative */
    uintptr_t bias;
    uintptr_t start, end; /* of all its segments */
    const uint8_t *unwind_index; /* .eh_frame_hdr */
} Module;

bool module_at(uintptr_t address, Module *module);
bool module_is_ours(uintptr_t address);
bool module_is_driver(uintptr_t address);

/* The absolute path of the module that holds `address`. Returns its length, or 0. */
size_t module_path(const Module *module, uintptr_t address, char *path, size_t capacity);
