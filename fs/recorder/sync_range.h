/* msync promises one range, but reaches us as an fdatasync of the file. The caller is parked in
 * its request, so /proc tells which it was. */
#pragma once

#include "trace/tree/tree.h"

/* Empty if the thread is in another call. Not for the serving thread. */
Range msync_range_of(uint32_t pid, Ino ino);
