/* Where a build of PostgreSQL is, and who runs it. */
#pragma once

#include "util/file.h"

/* The server refuses to run as root. */
typedef struct {
    uid_t uid;
    gid_t gid;
} ServerUser;

ServerUser server_user(void);

/* Resolved. For NULL, that of the installed server. */
char *postgres_find_bindir(const char *typed, GError **error);

/* Such as "18.1". One that is too old is an error. */
char *postgres_version(const char *bindir, GError **error);
