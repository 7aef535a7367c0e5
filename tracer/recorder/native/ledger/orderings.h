/* The ring of the calls that order work. They take no event's number: how often a program polls depends on
 * timing, and a rerun finds an event again by its number. Each function takes the store's lock itself. */
#pragma once

#include <stdbool.h>

#include "ledger/layout.h"

void orderings_add(const Event *head, OrderingKind kind, uint64_t marker);
/* This one stays for as long as the handle in `head` means that stream. */
void orderings_add_stream(const Event *head, OrderingKind kind);
/* False if `query` has been asked about since work was last logged or an event recorded. */
bool orderings_could_be_news(uint64_t query);
