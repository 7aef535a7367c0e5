/* The ring of the calls that order work. They take no event's number: how often a program polls depends on
 * timing, and a rerun finds an event again by its number. Each function takes the store's lock itself. */
#pragma once

#include "ledger/layout.h"

void orderings_add(const Event *head, OrderingKind kind, uint64_t marker);
/* This one stays for as long as the handle in `head` means that stream. */
void orderings_add_stream(const Event *head, OrderingKind kind);
/* Changes whenever work is logged or an event is recorded, and so whenever a query could learn more. */
uint64_t orderings_progress(void);
