/* The memory-mapped ledger file, as a heap of blocks. Functions that take space need the
 * lock, which also covers history, buffers and graphs. It is never held across a driver call. */
#pragma once

#include "base/process.h"
#include "ledger/layout.h"

void store_lock(void);
bool store_try_lock(void);
void store_unlock(void);

/* Creates the file on first use. Where that fails, the header is private memory and blocks are refused. */
Header *store_header(void);

bool store_exists(void);

void *store_take(size_t *size); /* rounds the size up; NULL when the disk is full */
void store_give_back(void *block);
size_t store_block_size(const void *block);

Ref store_blob(const void *bytes, size_t size);
const Blob *store_blob_at(Ref ref); /* NULL for none */
Ref store_text(const void *bytes, size_t size); /* a blob that is shared with its equals */

/* Count an allocation that got no guard. Takes the lock itself. */
void store_tally(const char *reason);
