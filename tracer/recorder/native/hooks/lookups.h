/* Answers the program's requests for the driver's functions with our hooks, or else with gates. */
#pragma once

/* What to give a program whose dlsym(handle, symbol) is for one of the driver's functions; NULL for any other. */
void *lookups_hook_for(void *handle, const char *symbol);
