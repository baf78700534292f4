/* Runs a script through a driver: its statements, psql's commands, and powercut's directives. */
#pragma once

#include "workloads/postgres/driver.h"
#include "workloads/postgres/script.h"

typedef enum {
    MUST_SUCCEED, /* a statement that fails is an error */
    MAY_FAIL,     /* it is counted, as are the commands that are skipped */
} Strictness;

/* The part before the start if the driver has no recording, else the rest. */
void script_play(const Script *script, Strictness strictness, Driver *driver);
