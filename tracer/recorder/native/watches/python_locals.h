/* The numbers in a thread's Python frames. */
#pragma once

#include "process.h"

typedef struct {
    size_t size;
    char records[1 << 18];
} PythonLocals;

void python_locals_read(PythonLocals *locals, const Thread *thread);
