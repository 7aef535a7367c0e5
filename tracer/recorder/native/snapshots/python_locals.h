/* The numbers in a thread's Python frames. */
#pragma once

#include "base/process.h"

enum { PYTHON_LINE_BYTES = 256, PYTHON_LINES = 512, PYTHON_TEXT_CHARACTERS = 4096 };

/* Starts as zero. Only `size` and `records` are for the caller. */
typedef struct {
    size_t size;
    char records[1 << 18];
    size_t reads, numbers, length;
    uint32_t text[PYTHON_TEXT_CHARACTERS]; /* of the next record */
    uintptr_t cached[PYTHON_LINES];
    uint8_t lines[PYTHON_LINES][PYTHON_LINE_BYTES];
} PythonLocals;

/* `thread` is the caller, or stands still. */
void python_locals_read(PythonLocals *locals, const Thread *thread);
