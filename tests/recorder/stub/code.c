/* Modules and libraries, and their kernels and variables. What the driver is given is saved as STUB_SAVE_IMAGE.
 * With STUB_OLD_DRIVER it is one for CUDA 12.2, which cannot describe a kernel. */
#include "code.h"

#include <elf.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cubin.h"
#include "stub.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

typedef struct Symbol {
    Kernel kernel;
    void *address; /* of a variable */
    size_t size;
    struct Symbol *next;
} Symbol;

/* Nothing is freed, so that a handle is never used twice. */
struct Module {
    const char *image, *cubin;
    Symbol *symbols;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static size_t image_size(const char *image) {
    Elf64_Ehdr elf;
    uint64_t fatbin[2];
    if (!strncmp(image, FATBIN_MAGIC, 4)) return memcpy(fatbin, image, sizeof fatbin), sizeof fatbin + fatbin[1];
    if (strncmp(image, ELFMAG, SELFMAG)) return strlen(image);
    memcpy(&elf, image, sizeof elf);
    return elf.e_phoff > elf.e_shoff ? elf.e_phoff + elf.e_phnum * elf.e_phentsize : elf.e_shoff + elf.e_shnum * elf.e_shentsize;
}

static CUresult load(void **handle, const void *image, size_t size) {
    static bool has_refused;
    if (getenv("STUB_REFUSES_FIRST_IMAGE") && !has_refused) return has_refused = true, CUDA_ERROR_INVALID_VALUE;
    if (getenv("STUB_REFUSES_PROBE") && !strncmp(image, ".version", 8)) return CUDA_ERROR_NOT_SUPPORTED;
    const void *first_part = NULL;
    if (!strncmp(image, "\xb1\x43\x62\x46", 4)) {
        const StubWrapper *wrapper = image;
        image = wrapper->fatbin;
        if (wrapper->version == 2) first_part = wrapper->parts[0];
    }
    size = size ?: image_size(image);
    FILE *saved = getenv("STUB_SAVE_IMAGE") ? fopen(getenv("STUB_SAVE_IMAGE"), "wx") : NULL;
    if (saved) fwrite(first_part ?: image, 1, first_part ? image_size(first_part) : size, saved), fclose(saved);
    Module *module = calloc(1, sizeof *module);
    module->image = memcpy(calloc(1, size + 1), image, size);
    return *handle = module, 0;
}

/* Zeros follow the contents, so that a damaged image can be read past its end. */
char *stub_read_file(const char *path, size_t *size) {
    struct stat status;
    FILE *file = fopen(path, "r");
    fstat(fileno(file), &status);
    char *contents = calloc(1, status.st_size + (1 << 20));
    *size = fread(contents, 1, status.st_size, file);
    return fclose(file), contents;
}

#define LIBRARY_OPTIONS CUjit_option *jit, void **jit_values, unsigned jit_count, CUlibraryOption *options, void **values, unsigned count
CUresult cuModuleLoadData(CUmodule *module, const void *image) { return load(module, image, 0); }
CUresult cuModuleLoadFatBinary(CUmodule *module, const void *image) { return load(module, image, 0); }
CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned n, CUjit_option *o, void **v) { return load(module, image, 0); }
CUresult cuLibraryLoadData(CUlibrary *library, const void *image, LIBRARY_OPTIONS) { return load(library, image, 0); }
CUresult cuLibraryLoadFromFile(CUlibrary *library, const char *path, LIBRARY_OPTIONS) { return cuModuleLoad(library, path); }
CUresult cuModuleUnload(CUmodule module) { return 0; }
CUresult cuLibraryUnload(CUlibrary library) { return 0; }

CUresult cuModuleLoad(CUmodule *module, const char *path) {
    size_t size;
    char *image = stub_read_file(path, &size);
    return load(module, image, size);
}

/* Tests also make handles up, as small numbers. */
static Module *loaded(void *handle) { return (uintptr_t)handle >> 16 ? handle : NULL; }

/* NULL unless the module has a cubin. That is first read here, as some tests load damaged ones. */
static Symbol *symbol_in(Module *module, const char *name, bool in_library) {
    if (!loaded(module)) return NULL;
    pthread_mutex_lock(&lock);
    module->cubin = module->cubin ?: cubin_in(module->image);
    Symbol *symbol = module->symbols;
    while (symbol && (strcmp(symbol->kernel.name, name) || symbol->kernel.in_library != in_library)) symbol = symbol->next;
    if (!symbol && module->cubin) {
        symbol = malloc(sizeof *symbol);
        *symbol = (Symbol){{strdup(name), in_library, cubin_has_kernel(module->cubin, name), module}, .next = module->symbols};
        if (!symbol->kernel.is_compiled) symbol->address = cubin_new_variable(module->cubin, name, &symbol->size);
        module->symbols = symbol;
    }
    pthread_mutex_unlock(&lock);
    return symbol;
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *size, CUmodule module, const char *name) {
    static char any_variable[64];
    const Symbol *symbol = symbol_in(module, name, false) ?: &(Symbol){.address = any_variable, .size = sizeof any_variable};
    if (address) *address = (uintptr_t)symbol->address;
    if (size) *size = symbol->size;
    return symbol->address ? 0 : CUDA_ERROR_NOT_FOUND;
}

CUresult cuLibraryGetGlobal(CUdeviceptr *address, size_t *size, CUlibrary library, const char *name) {
    return cuModuleGetGlobal_v2(address, size, library, name);
}

CUfunction stub_kernel(const char *name, int as_library_kernel) {
    Kernel *kernel = malloc(sizeof *kernel);
    return *kernel = (Kernel){.name = name, .in_library = as_library_kernel}, kernel;
}

void stub_rename(CUfunction handle, const char *name) { ((Kernel *)handle)->name = name; }

static CUresult kernel_in(void **handle, Module *module, const char *name, bool in_library) {
    Symbol *symbol = symbol_in(module, name, in_library);
    if (symbol) return symbol->kernel.is_compiled ? (*handle = &symbol->kernel, 0) : CUDA_ERROR_NOT_FOUND;
    Kernel *kernel = *handle = stub_kernel(name, in_library);
    return kernel->module = module, 0;
}

CUresult cuDriverGetVersion(int *version) { return *version = getenv("STUB_OLD_DRIVER") ? 12020 : 13000, 0; }

static CUresult name_of(const char **name, const Kernel *kernel, bool in_library) {
    if (getenv("STUB_OLD_DRIVER")) return CUDA_ERROR_NOT_FOUND;
    return kernel->in_library == in_library ? (*name = kernel->name, 0) : CUDA_ERROR_INVALID_HANDLE;
}

static CUresult module_of(void **module, const Kernel *kernel, bool in_library) {
    return kernel->in_library == in_library && kernel->module ? (*module = kernel->module, 0) : CUDA_ERROR_INVALID_HANDLE;
}

static CUresult parameter_of(const Kernel *kernel, bool in_library, size_t index, size_t *offset, size_t *size) {
    if (getenv("STUB_OLD_DRIVER")) return CUDA_ERROR_NOT_FOUND;
    if (kernel->in_library != in_library) return CUDA_ERROR_INVALID_HANDLE;
    if (kernel->is_compiled) return cubin_parameter(kernel->module->cubin, kernel->name, index, offset, size) ? 0 : CUDA_ERROR_INVALID_VALUE;
    return index > 2 ? CUDA_ERROR_INVALID_VALUE : (*offset = (size_t[]){0, 8, 12}[index], *size = (size_t[]){8, 4, 1}[index], 0);
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) { return kernel_in(function, module, name, false); }
CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name) { return kernel_in(kernel, library, name, true); }
CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel) {
    return kernel_in(function, ((Kernel *)kernel)->module, ((Kernel *)kernel)->name, false);
}

CUresult cuLibraryGetModule(CUmodule *module, CUlibrary library) {
    Module *own = *module = calloc(1, sizeof *own);
    return own->image = ((Module *)library)->image, 0;
}

CUresult cuFuncGetName(const char **name, CUfunction kernel) { return name_of(name, kernel, false); }
CUresult cuKernelGetName(const char **name, CUkernel kernel) { return name_of(name, kernel, true); }
CUresult cuFuncGetModule(CUmodule *module, CUfunction kernel) { return module_of(module, kernel, false); }
CUresult cuKernelGetLibrary(CUlibrary *library, CUkernel kernel) { return module_of(library, kernel, true); }
CUresult cuFuncGetParamInfo(CUfunction f, size_t i, size_t *offset, size_t *size) { return parameter_of(f, false, i, offset, size); }
CUresult cuKernelGetParamInfo(CUkernel k, size_t i, size_t *offset, size_t *size) { return parameter_of(k, true, i, offset, size); }
