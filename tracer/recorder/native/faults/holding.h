/* While a fault is examined, a launcher that tears the job down must not end the process. */
#pragma once

#include "base/process.h"

/* Holds nest. Signals that would end the process are put off until the last has ended. */
void hold_begin(void);
void hold_end(void);

/* Safe in a signal handler. */
bool is_held(void);
