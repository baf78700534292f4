/* The checker that is a shell command: it finds the state at the directory's own path, and passes
 * it by exiting with 0. */
#pragma once

#include "crashgen/check/checker.h"

CheckerFactory command_checker_new;
