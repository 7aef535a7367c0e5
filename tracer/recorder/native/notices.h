/* Telling the controller about a fault, and keeping the process alive until it has looked. */
#pragma once

#include "process.h"

/* Send the notice, the first time. Unless holding is off, wait for the controller's answer. */
void notices_fatal(void);

/* Wait until the controller has released every notice. Safe in a signal handler. */
void notices_wait(void);

bool notices_sent(void);
