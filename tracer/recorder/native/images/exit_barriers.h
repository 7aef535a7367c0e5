/* Makes a warp wait for its last stores before it exits.
 *
 * With a debugger armed, a store that faults after its warp has ended raises no error at all, and an
 * off-by-one in a kernel's last line is just such a store. ptxas's --make-errors-visible-at-exit cures
 * it with an error barrier before each EXIT; this adds the same barrier to code that is already built. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* `major` is the code's compute capability. Only the encodings from 7 to 9 have been checked. */
static inline bool barriers_are_known_for(int major) { return major >= 7 && major <= 9; }

/* How many more bytes than its own `size` a function needs for its barriers. */
size_t barriers_extra_bytes(const void *function, size_t size, int major);

/* `function` has `room` bytes, at least that many more than `size`. */
void barriers_insert(void *function, size_t size, size_t room, int major);
