/* How the threads interleaved around a lost operation. */
#pragma once

#include "trace/format/trace.h"

/* Lines that go actor by actor up to the cut. None if one actor tells it all. */
GPtrArray *interleaving_lines(Cursor *cursor, Seq lost, Seq cut);
