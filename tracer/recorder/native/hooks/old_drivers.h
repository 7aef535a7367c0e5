/* A driver before CUDA 12.4 cannot say what a kernel's parameters are, and one before 12.3 not even its name.
 * There, the name is the one that the program looked up, and the parameters are read from the loaded image. */
#pragma once

#include "driver/functions.h"
#include "images/fatbins.h"

bool driver_is_old(void);

/* `holder` is the module or library. `limit` is as much as can be read. */
void old_driver_loaded(const void *holder, const void *image, size_t limit, int architecture);
void old_driver_unloaded(const void *holder);

/* These stand in for cuFuncGetName and cuFuncGetParamInfo, and also take a CUkernel. */
CUresult looked_up_name(const char **name, CUfunction handle);
CUresult looked_up_parameter(CUfunction handle, size_t index, size_t *offset, size_t *size);
