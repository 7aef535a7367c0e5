/* Tells the recorder of the program's blocks and copies. It is a library of its own, so that only a rerun
 * that follows host bytes has anything in front of malloc and memcpy. */
#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "watches/heap.h"

#define FRAME __builtin_frame_address(0)
#define FUNCTIONS(each) each(malloc) each(calloc) each(aligned_alloc) each(memalign) each(posix_memalign) each(free) each(memmove)
#define MEMBER(function) __typeof__(&function) function;
#define LOOK_UP(function) next.function = dlsym(RTLD_NEXT, #function);
#define NEXT(function) (is_ready ? next.function : (look_up(), next.function))

static struct {
    FUNCTIONS(MEMBER)
} next;
static bool is_ready, is_looking_up;

/* All at the first call, which comes before any thread. A later dlsym could free an error's text, and so recurse. */
static void look_up(void) {
    is_looking_up = true;
    FUNCTIONS(LOOK_UP)
    is_looking_up = false;
    is_ready = true;
}

#define ALLOCATOR(function, parameters, arguments, size)     \
    EXPORT void *function parameters {                       \
        if (is_looking_up) return NULL; /* dlsym copes */    \
        void *block = NEXT(function) arguments;              \
        tracer_heap_allocated(block, size, FRAME);           \
        return block;                                        \
    }

ALLOCATOR(malloc, (size_t size), (size), size)
ALLOCATOR(calloc, (size_t count, size_t size), (count, size), count * size)
ALLOCATOR(aligned_alloc, (size_t alignment, size_t size), (alignment, size), size)
ALLOCATOR(memalign, (size_t alignment, size_t size), (alignment, size), size)

EXPORT int posix_memalign(void **block, size_t alignment, size_t size) {
    int error = NEXT(posix_memalign)(block, alignment, size);
    if (!error) tracer_heap_allocated(*block, size, FRAME);
    return error;
}

EXPORT void free(void *block) {
    if (!block) return;
    tracer_heap_freeing(block);
    NEXT(free)(block);
}

/* It always moves the block, so that each size is a block of its own whatever the heap's state. */
EXPORT void *realloc(void *old, size_t size) {
    void *block = size || !old ? NEXT(malloc)(size) : NULL;
    if (!block && size) return NULL;
    tracer_heap_allocated(block, size, FRAME);
    if (old && block) {
        size_t kept = smaller(size, malloc_usable_size(old));
        tracer_heap_copy_begins();
        NEXT(memmove)(block, old, kept);
        tracer_heap_copied(block, old, kept, FRAME);
    }
    free(old);
    return block;
}

#define COPIER(function, parameters)                \
    EXPORT void *function parameters {              \
        tracer_heap_copy_begins();                  \
        NEXT(memmove)(to, from, size);              \
        tracer_heap_copied(to, from, size, FRAME);  \
        return to;                                  \
    }

COPIER(memcpy, (void *to, const void *from, size_t size))
COPIER(memmove, (void *to, const void *from, size_t size))
COPIER(__memcpy_chk, (void *to, const void *from, size_t size, size_t room __attribute__((unused))))
COPIER(__memmove_chk, (void *to, const void *from, size_t size, size_t room __attribute__((unused))))
