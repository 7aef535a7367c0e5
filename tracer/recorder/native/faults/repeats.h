#pragma once

#include <stdarg.h>

#include "base/process.h"

/* Takes a piece of what the driver prints to standard error, if a person is reading that as it comes. */
bool repeats_take(const char *format, va_list arguments);
