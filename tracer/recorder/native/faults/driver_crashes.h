/* Once cuda-gdb has been killed, the driver's debugger support can crash, in a thread of its own.
 * The program has no more need of the driver by then, and must not die of that. */
#pragma once

#include <signal.h>

/* From now on, our SIGSEGV handler stands in front of the program's. */
void driver_crashes_catch(void);

/* Once cuda-gdb has gone, and before the program goes on. Done before the attach, the exit still hangs. */
void driver_crashes_watch_exit(void);

/* After each call that sets or reads a signal's action. `previous` becomes what the program expects. */
void driver_crashes_stay_hidden(int number, struct sigaction *previous);
