/* The thread that serves a recording's filesystems. */
#pragma once

#include "fs/record/directories.h"
#include "fs/recorder/recorder.h"

typedef struct Server Server;

/* `directories` are mounted, and must outlive it. */
Server *server_start(const GArray *directories, Recorder *recorder);
/* Requests that come later wait until their filesystem is freed. */
void server_stop(Server *server);
