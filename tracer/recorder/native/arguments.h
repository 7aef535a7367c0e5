/* A library's kernel may take kilobytes of arguments, of which little changes from one launch to the next. Storing
 * them whole would push the program's own data out of the processor's caches, so only the changes are stored. */
#pragma once

#include "layout.h"
#include "process.h"

/* The room that a draft needs for `size` bytes of arguments, if they are to be shortened. */
static inline size_t arguments_room(size_t size) { return (size / ARGUMENT_PIECE + 1) * (ARGUMENT_PIECE + 1); }

/* What a kernel's launches are compared with. It starts as zero. */
typedef struct {
    Ref blob;
    uint32_t launches;
} Usual;

/* Leave only the pieces of a draft's arguments that are not the usual ones. They must be padded with zeros to a
 * whole piece. Returns the bytes left. Call without the store's lock. */
size_t arguments_shorten(Launch *draft, Usual *usual);

/* A launch's whole arguments, good until the next call. For the history's digest, or while that is paused. */
const uint8_t *arguments_of(const Launch *launch);
