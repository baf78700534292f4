/* Where the crash states of a trace can differ from each other. Nothing else is worth keeping from
 * a checker. */
#pragma once

#include "trace/format/trace.h"

typedef struct Changes Changes;

Changes *changes_new(const Trace *trace);
void changes_free(Changes *changes);

/* Whether the inode's size, times or links may differ. */
bool changes_touch_status(const Changes *changes, Ino ino);
/* Whether any of these bytes is written. */
bool changes_touch_data(const Changes *changes, Ino ino, Range range);
