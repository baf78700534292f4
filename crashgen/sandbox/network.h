/* A network that belongs to one run, with only a loopback. It is the calling process's, and its
 * children inherit it. A new one costs as much as a small checker, so an untouched one stays. */
#pragma once

#include "util/error.h"

typedef struct Network Network;

/* It lasts as long as the process. */
Network *network_new(GError **error);
/* After a run: does away with all that it left. */
bool network_refresh(Network *network, GError **error);

/* Whether this process's network has a unix socket that listens, or any of TCP. */
bool network_has_listener(void);
