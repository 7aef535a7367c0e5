/* Textures over guarded buffers. The driver wants more alignment than a guard gives, and the program
 * already has the address, so such a texture reads an aligned copy. Textures see only what was written
 * before their kernel began, which a copy made just before each launch has too. */
#pragma once

#include "contexts.h"

/* Bring the copies of `context` up to date, on the stream that is about to launch. */
void textures_refresh(Context *context, CUstream stream);

/* The buffer that starts at `address` is being freed. */
void textures_source_freed(uint64_t address);

void textures_forget(Context *context);
