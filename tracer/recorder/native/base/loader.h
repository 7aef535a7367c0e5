/* The dynamic loader, as it is behind our own dlsym. */
#pragma once

#include "base/process.h"

typedef void *Dlsym(void *, const char *);

Dlsym *next_dlsym(void);
void *real_dlsym(void *handle, const char *symbol);

/* NULL where the driver is not loaded, or lacks the symbol. */
void *find_in_driver(const char *symbol);

/* Rises with each dlclose: whatever was learnt about an address before that may be wrong now. */
uint64_t loader_generation(void);
