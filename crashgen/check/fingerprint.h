/* Tells a checker from an edited or rebuilt one, as far as its spec names the files. */
#pragma once

#include "util/hash.h"

/* Of the programs that the shell command names by a path, and the scripts that it gives to an
 * interpreter. Those in `directory` are the workload's, and do not count. */
Hash command_fingerprint(const char *command, const char *directory);
Hash postgres_fingerprint(const char *bindir, const char *directory);
