/* How to find a function's caller, from its .eh_frame entry (x86-64). */
#pragma once

#include "base/process.h"

typedef enum {
    STEP_UNUSUAL = 1, /* needs a full DWARF unwinder */
    STEP_OUTERMOST,   /* the thread's first function, or code with no unwind information */
    STEP_FROM_SP,
    STEP_FROM_BP,
    STEP_REALIGNED, /* rbp points at the saved rbp, and the caller's stack pointer is stored `offset` from there */
} StepKind;

/* The caller's stack pointer is `offset` above rsp or rbp, and the return address lies just below it. */
typedef struct {
    int32_t offset;
    int16_t saved_bp; /* from the caller's stack pointer; 0 when rbp is unchanged */
    uint8_t kind;
    bool in_interpreter; /* for the caller to fill in */
} Step;

Step cfi_step_at(uintptr_t pc);

/* The start of the function that holds `pc`, or 0. */
uintptr_t cfi_function_at(uintptr_t pc);
