#include "crashgen/check/fingerprint.h"

#include "util/file.h"

static Hash hash_file(const char *path)
{
    g_autoptr(GMappedFile) file =
        g_file_test(path, G_FILE_TEST_IS_REGULAR) ? g_mapped_file_new(path, false, NULL) : NULL;
    return file ? hash_bytes(g_mapped_file_get_contents(file), g_mapped_file_get_length(file)) : 0;
}

static bool is_interpreter(const char *word)
{
    return g_regex_match_simple("(^|/)(\\.|(ba|da)?sh|python[0-9.]*|perl|ruby|node|-jar)$", word,
                                G_REGEX_RAW, 0);
}

Hash command_fingerprint(const char *command, const char *directory)
{
    g_auto(GStrv) words = g_strsplit_set(command, " \t\n;&|()<>'\"`", -1);
    const char *previous = "";
    Hash sum = 0;
    for (char **word = words; *word; word++) {
        if (!**word)
            continue;
        if (is_interpreter(previous) || (strchr(*word, '/') && access(*word, X_OK) == 0)) {
            g_autofree char *path = path_resolve(*word);
            sum += path_is_within(path, directory) ? 0 : hash_file(path);
        }
        previous = *word;
    }
    return sum;
}

Hash postgres_fingerprint(const char *bindir, const char *directory)
{
    g_autofree char *server = g_build_filename(bindir, "postgres", NULL);
    return hash_file(server);
}
