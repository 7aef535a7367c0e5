/* The files through which a process hands its launches to the bounds check. ../../feed.py reads them. */
#pragma once

#include "base/process.h"

/* Write into the file PID.NAME in tracer's folder. It ends after what is written. */
bool file_put(const char *name, size_t offset, const void *bytes, size_t size);
