/* Standard output and error, made so that a signal ends the wait for a reader that has paused. */
#pragma once

void output_make_interruptible(void);
