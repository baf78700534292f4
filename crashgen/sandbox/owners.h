/* An ordinary user's checker runs where no other user or group exists, and there the kernel lets
 * nobody write, rename or remove another's file. So every file is shown as the checker's own, with
 * the rights that someone had to it as the owner's. */
#pragma once

#include <sys/stat.h>

#include "trace/format/trace.h"

#define UNKNOWN_USER UINT32_MAX

/* That someone. */
typedef struct {
    uint32_t uid;   /* root and UNKNOWN_USER count as the owner of everything */
    GArray *groups; /* of uint32_t; NULL if unknown, which counts as all */
} Rights;

Rights rights_of_workload(const Trace *trace);
Rights rights_of_this_process(void);
void rights_clear(Rights *rights);

void rights_show_as_own(const Rights *rights, struct stat *status);
