#include "crashgen/postgres/build.h"

#include <glob.h>
#include <pwd.h>
#include <string.h>

enum { NOBODY = 65534, OLDEST_MAJOR = 14 };

ServerUser server_user(void)
{
    if (geteuid() != 0)
        return (ServerUser){geteuid(), getegid()};
    const struct passwd *user = getpwnam("postgres") ?: getpwnam("nobody");
    return user ? (ServerUser){user->pw_uid, user->pw_gid} : (ServerUser){NOBODY, NOBODY};
}

static char *installed_server(void)
{
    char *found = g_find_program_in_path("postgres");
    glob_t candidates = {0};
    if (!found && glob("/usr/{lib/postgresql/*,pgsql-*,local/pgsql}/bin/postgres", GLOB_BRACE, NULL,
                       &candidates) == 0)
        for (size_t i = 0; i < candidates.gl_pathc; i++)
            if (!found || strverscmp(candidates.gl_pathv[i], found) > 0) {
                g_free(found);
                found = g_strdup(candidates.gl_pathv[i]);
            }
    globfree(&candidates);
    return found;
}

char *postgres_find_bindir(const char *typed, GError **error)
{
    g_autofree char *server =
        typed ? g_build_filename(typed, "postgres", NULL) : installed_server();
    if (!server) {
        error_set(
            error, 0,
            "no PostgreSQL server is installed: install the package postgresql, or give --bindir");
        return NULL;
    }
    g_autofree char *target = path_resolve(server);
    g_autofree char *bindir = typed ? path_resolve(typed) : g_path_get_dirname(target);
    g_autofree char *initdb = g_build_filename(bindir, "initdb", NULL);
    if (access(server, X_OK) == 0 && access(initdb, X_OK) == 0)
        return g_steal_pointer(&bindir);
    error_set(error, 0, "%s does not hold the programs postgres and initdb", typed ?: bindir);
    return NULL;
}

char *postgres_version(const char *bindir, GError **error)
{
    g_autofree char *server = g_build_filename(bindir, "postgres", NULL);
    g_autofree char *printed = NULL;
    if (!g_spawn_sync(NULL, (char *[]){server, "--version", NULL}, NULL, G_SPAWN_DEFAULT, NULL,
                      NULL, &printed, NULL, NULL, error))
        return NULL;
    const char *version = g_strchomp(printed) + strcspn(printed, G_CSET_DIGITS);
    if (g_ascii_strtoull(version, NULL, 10) >= OLDEST_MAJOR)
        return g_strdup(version);
    if (*version)
        error_set(error, 0, "%s is PostgreSQL %s, and powercut needs %d or later", bindir, version,
                  OLDEST_MAJOR);
    else
        error_set(error, 0, "%s --version names no version", server);
    return NULL;
}
