/* The program's own Python lists its tensors and modules at a fault, in the file PID.census. */
#pragma once

/* Once in a process. Returns within three seconds, and at once where no Python runs.
 * `ask_for_gil` makes the threads that are held call the next function. */
void census_take(void (*ask_for_gil)(void));

/* For a thread that waits at a closed gate, or in the driver behind one. If it has the GIL, the census gets that until it is over. */
void census_lend_gil(void);
