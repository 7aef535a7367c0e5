/* Running a function on another thread, whatever that is doing and whichever signals it has blocked. */
#pragma once

#include "base/process.h"

/* `action` runs as a signal handler, and may jump out of it. It is told whether the thread was at work in
 * the C library or the loader; waiting in a system call does not count. */
void interruptions_begin(void (*action)(bool is_in_c_library));

/* Call after such a jump. Until then more interruptions wait, as nested ones could overflow the stack. */
void interruption_left(void);

/* False when there is no such thread. */
bool interrupt_thread(uint32_t thread);
