#include "crashgen/subject/subject.h"

#include <jansson.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

const char *const role_names[] = {
    [ROLE_PRELUDE] = "prelude", [ROLE_SETUP] = "setup", [ROLE_REPAIR] = "repair",
    [ROLE_SERVE] = "serve",     [ROLE_READY] = "ready", [ROLE_DUMP] = "dump",
    [ROLE_CHECK] = "check",     [ROLE_STEP] = "steps",  NULL};

const char *const promise_names[] = {
    [PROMISE_DURABLE] = "durable", [PROMISE_PREFIX] = "prefix", [PROMISE_OPENS] = "opens", NULL};

Subject *subject_new(void)
{
    Subject *subject = g_new(Subject, 1);
    *subject = (Subject){.steps = g_ptr_array_new_with_free_func(g_free),
                         .dumps = g_ptr_array_new_with_free_func(g_free)};
    return subject;
}

void subject_free(Subject *subject)
{
    for (Role role = 0; role < ROLE_STEP; role++)
        g_free(subject->commands[role]);
    g_ptr_array_unref(subject->steps);
    g_ptr_array_unref(subject->dumps);
    g_free(subject->here);
    g_free(subject->filesystem);
    g_free(subject->mount_options);
    g_free(subject->first_failure);
    g_free(subject);
}

static json_t *write_texts(const GPtrArray *texts)
{
    json_t *array = json_array();
    for (guint i = 0; i < texts->len; i++)
        json_array_append_new(array, json_string(texts->pdata[i]));
    return array;
}

char *subject_write(const Subject *subject)
{
    /* These two need not be UTF-8. */
    g_autofree char *here = g_strescape(subject->here, NULL);
    g_autofree char *mount_options = g_strescape(subject->mount_options ?: "", NULL);
    g_autoptr(json_t) object =
        json_pack("{s:o, s:s, s:s, s:I, s:I, s:s*, s:s, s:I, s:b, s:o, s:s*, s:b}", "steps",
                  write_texts(subject->steps), "promise", promise_names[subject->promise], "here",
                  here, "uid", (json_int_t)subject->uid, "gid", (json_int_t)subject->gid,
                  "filesystem", subject->filesystem, "mount_options", mount_options, "timeout_us",
                  (json_int_t)subject->timeout, "shares_network", subject->shares_network, "dumps",
                  write_texts(subject->dumps), "first_failure", subject->first_failure, "listens",
                  subject->listens);
    g_assert(object);
    for (Role role = 0; role < ROLE_STEP; role++)
        if (subject->commands[role])
            json_object_set_new(object, role_names[role], json_string(subject->commands[role]));
    return json_dumps(object, JSON_COMPACT);
}

static void read_texts(const json_t *array, GPtrArray *texts)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        g_ptr_array_add(texts, g_strdup(json_string_value(json_array_get(array, i)) ?: ""));
}

Subject *subject_read(const char *json, GError **error)
{
    g_autoptr(json_t) object = json_loads(json ?: "", 0, NULL);
    json_t *steps, *dumps;
    const char *promise, *here, *mount_options, *filesystem = NULL, *first_failure = NULL;
    json_int_t uid, gid, timeout;
    int shares_network, listens = false;
    if (json_unpack(object, "{s:o, s:s, s:s, s:I, s:I, s?s, s:s, s:I, s:b, s:o, s?s, s?b}", "steps",
                    &steps, "promise", &promise, "here", &here, "uid", &uid, "gid", &gid,
                    "filesystem", &filesystem, "mount_options", &mount_options, "timeout_us",
                    &timeout, "shares_network", &shares_network, "dumps", &dumps, "first_failure",
                    &first_failure, "listens", &listens) != 0 ||
        !g_strv_contains(promise_names, promise) ||
        !json_is_string(json_object_get(object, "dump") ?: json_object_get(object, "check"))) {
        error_set(error, 0, "damaged: the stored target cannot be read");
        return NULL;
    }
    Subject *subject = subject_new();
    for (Role role = 0; role < ROLE_STEP; role++)
        subject->commands[role] =
            g_strdup(json_string_value(json_object_get(object, role_names[role])));
    read_texts(steps, subject->steps);
    read_texts(dumps, subject->dumps);
    while (strcmp(promise_names[subject->promise], promise) != 0)
        subject->promise++;
    subject->here = g_strcompress(here);
    subject->uid = (uint32_t)uid;
    subject->gid = (uint32_t)gid;
    subject->filesystem = g_strdup(filesystem);
    subject->mount_options = g_strcompress(mount_options);
    subject->timeout = timeout;
    subject->shares_network = shares_network;
    subject->listens = listens;
    subject->first_failure = g_strdup(first_failure);
    return subject;
}

char *subject_describe(const char *json)
{
    g_autoptr(Subject) subject = subject_read(json, NULL);
    if (!subject)
        return g_strdup(json);
    GString *text = g_string_new(NULL);
    for (Role role = 0; role < ROLE_STEP; role++)
        if (subject->commands[role] && role != ROLE_SETUP)
            g_string_append_printf(text, "%s: %s\n", role_names[role],
                                   g_strchomp(subject->commands[role]));
    if (subject->filesystem)
        g_string_append_printf(text, "mounts an image of: %s %s\n", subject->filesystem,
                               subject->mount_options);
    if (strstr(text->str, "POWERCUT_HERE"))
        g_string_append_printf(text, "POWERCUT_HERE: %s\n", subject->here);
    return g_strchomp(g_string_free(text, false));
}
