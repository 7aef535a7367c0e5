/* Every call of the driver goes through a gate, so that the program can be given its error.
 *
 * A driver that has waited for a debugger never comes back: its threads go on waiting, and keep its locks.
 * So once the fault has been examined, each thread inside a gate is made to leave with the error, and
 * later calls get it without entering the driver. */
#pragma once

#include "base/process.h"
#include "driver/cuda_types.h"

/* What to call in place of the driver's function `name`. One that works without a context needs no gate. */
void *gate_for(const char *name, void *function);

/* From now on a thread waits at the gate, on its way in or out. */
void gates_close(void);

/* A thread that is in the driver behind a closed gate, and has the GIL, lends that to the census. */
void gates_ask_for_gil(void);

/* Fail every call from now on, those that are waiting too. */
void gates_fail_with(CUresult error);

bool gates_have_failed(void);

/* At a fault, the frames of the thread that made the last launch are saved: now if that is the caller or is
 * behind a closed gate, or else when it comes to one. */
void gates_note_launch(void);
void gates_save_launcher(void);

/* For linked_gates.c. A gate passes on more words than any driver function takes, and so needs to know no
 * function's parameters. */
typedef uintptr_t Word;
#define GATE_PARAMETERS                                                                                          \
    Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k, Word l, Word m, Word n, \
        Word o, Word p, Word q, Word r
#define GATE_ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r

typedef struct Gate {
    void *function;
    const char *symbol; /* by which a function that is still NULL is found */
    bool succeeds_after_fault;
} Gate;

/* Calls the function of `this_thread.gate`. */
CUresult gate_pass(GATE_PARAMETERS);
