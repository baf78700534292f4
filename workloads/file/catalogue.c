#include "workloads/file/catalogue.h"

#include <fcntl.h>

#include "util/file.h"
#include "util/text.h"

#define SUFFIX ".yaml"

/* A build has a link beside the program, and an install its share/. */
static char *find_directory(GError **error)
{
    g_autofree char *program = path_resolve("/proc/self/exe");
    g_autofree char *bin = g_path_get_dirname(program);
    g_autoptr(GPtrArray) places = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(places, g_build_filename(bin, "catalogue", NULL));
    g_ptr_array_add(places, g_build_filename(bin, "../share/powercut/targets", NULL));
    for (const char *const *share = g_get_system_data_dirs(); *share; share++)
        g_ptr_array_add(places, g_build_filename(*share, "powercut/targets", NULL));
    for (guint i = 0; i < places->len; i++)
        if (g_file_test(places->pdata[i], G_FILE_TEST_IS_DIR))
            return path_resolve(places->pdata[i]);
    error_set(error, 0, "the catalogue is not installed in %s", (char *)places->pdata[1]);
    return NULL;
}

static char **names_in(const char *directory)
{
    g_auto(Fd) fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    g_autoptr(GPtrArray) entries = file_list(fd);
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (guint i = 0; entries && i < entries->len; i++)
        if (g_str_has_suffix(entries->pdata[i], SUFFIX)) {
            *strrchr(entries->pdata[i], '.') = '\0';
            g_strv_builder_add(names, entries->pdata[i]);
        }
    return g_strv_builder_end(names);
}

static TargetFile *load(const char *directory, const char *name, GError **error)
{
    g_autofree char *path = g_strconcat(directory, "/", name, SUFFIX, NULL);
    return target_file_load(path, error);
}

GPtrArray *catalogue_load(GError **error)
{
    g_autofree char *directory = find_directory(error);
    if (!directory)
        return NULL;
    g_auto(GStrv) names = names_in(directory);
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func((GDestroyNotify)target_file_free);
    for (char **name = names; *name; name++) {
        TargetFile *file = load(directory, *name, error);
        if (!file)
            return NULL;
        g_ptr_array_add(files, file);
    }
    return g_steal_pointer(&files);
}

TargetFile *catalogue_find(const char *typed, GError **error)
{
    /* A program in the working directory may have the name of its own target. */
    const bool is_file = g_file_test(typed, G_FILE_TEST_IS_REGULAR);
    if (strpbrk(typed, "/.") || (is_file && !g_file_test(typed, G_FILE_TEST_IS_EXECUTABLE)))
        return target_file_load(typed, error);
    g_autofree char *directory = find_directory(error);
    if (!directory)
        return NULL;
    g_auto(GStrv) names = names_in(directory);
    const char *nearest = text_nearest(typed, (const char *const *)names) ?: "";
    if (g_ascii_strcasecmp(typed, nearest) == 0)
        return load(directory, nearest, error);
    if (is_file)
        return target_file_load(typed, error);
    error_set(error, 0,
              "there is no file or target '%s'; did you mean '%s'? `powercut test --list` has them",
              typed, nearest);
    return NULL;
}
