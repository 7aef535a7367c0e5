/* Telling the controller about a fault, and keeping the process alive until it has looked. */
#pragma once

#include "base/process.h"

typedef enum { DRIVER_WAITS = 'e', DRIVER_DUMPS_CORE = 'c', FATAL_RESULT = 'f' } NoticeKind;

/* The driver has stopped at a fault. Its calls wait until the controller answers, and then fail. */
void notices_exception(NoticeKind kind);

/* A call has returned a fatal error. Unless holding is off, wait for the controller's answer. */
void notices_fatal(void);

/* Wait until the controller has released every notice. Safe in a signal handler. */
void notices_wait(void);

bool notices_sent(void);
