/* Reads compiled GPU code. It shares nothing with the recorder's reader, which it is there to test. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define FATBIN_MAGIC "\x50\xed\x55\xba"

/* The image itself, or a fat binary's cubin for sm_90, or NULL. */
const char *cubin_in(const char *image);

bool cubin_has_kernel(const char *cubin, const char *kernel);
bool cubin_parameter(const char *cubin, const char *kernel, size_t index, size_t *offset, size_t *size);

/* New memory that holds the variable's first value, or NULL. */
void *cubin_new_variable(const char *cubin, const char *name, size_t *size);
