/* Gates for the functions that a program links directly, and that have no hook. */
#include "driver/gates.h"

#define LINKED(symbol, succeeds)                                     \
    EXPORT CUresult symbol(GATE_PARAMETERS) {                        \
        static Gate gate = {NULL, #symbol, succeeds};                \
        return this_thread.gate = &gate, gate_pass(GATE_ARGUMENTS);  \
    }
#define GATE(symbol) LINKED(symbol, false)
#define SUCCEEDING_GATE(symbol) LINKED(symbol, true)
#include "driver/linked_gates.def"
