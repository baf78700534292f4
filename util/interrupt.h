/* SIGINT, SIGTERM and SIGHUP as a request to wind down, for commands with something to finish. */
#pragma once

void interrupt_catch(void);

/* The last signal caught, or 0. */
int interrupt_signal(void);

/* Readable once a signal has come. Reading it waits for the next one. -1 before catching starts. */
int interrupt_fd(void);
