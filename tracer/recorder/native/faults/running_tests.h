#pragma once

#include "base/process.h"

/* Whether pytest is running a test in this process. */
bool is_running_a_test(void);
