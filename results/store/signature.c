#include "results/store/signature.h"

#include <fcntl.h>
#include <sys/random.h>

#include "util/file.h"

enum { KEY_SIZE = 32 };

/* Linked into place, so that of two first uses at once both get the same key. */
static void make_key(const char *directory, const char *path)
{
    uint8_t key[KEY_SIZE];
    g_autofree char *temporary = g_strconcat(path, "-XXXXXX", NULL);
    g_mkdir_with_parents(directory, 0700);
    g_auto(Fd) fd = g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC, 0600);
    if (fd >= 0 && getrandom(key, sizeof key, 0) == sizeof key &&
        file_write_at(fd, key, sizeof key, 0) && fsync(fd) == 0 && link(temporary, path) == 0)
        file_sync(directory);
    unlink(temporary);
}

char *sign_checker(const char *type, const char *argument, const char *directory,
                   const char *working_directory)
{
    g_autofree char *home = g_build_filename(g_get_user_state_dir(), "powercut", NULL);
    g_autofree char *path = g_build_filename(home, "key", NULL);
    if (access(path, F_OK) != 0)
        make_key(home, path);
    g_autofree char *key = NULL;
    size_t size;
    if (!g_file_get_contents(path, &key, &size, NULL) || size != KEY_SIZE)
        return NULL;
    g_autoptr(GString) message = g_string_new(NULL);
    const char *texts[] = {type, argument, directory, working_directory};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_string_append_c(g_string_append(message, texts[i] ?: ""), '\0');
    return g_compute_hmac_for_data(G_CHECKSUM_SHA256, (const guchar *)key, size,
                                   (const guchar *)message->str, message->len);
}
