#include "workloads/file/target_file.h"

#include <fcntl.h>
#include <pwd.h>
#include <yaml.h>

#include "util/array.h"
#include "util/file.h"
#include "util/text.h"

#define QUOTE_IT "put the command in quotes, or on the next line after a |"

/* A command is one argument of a program, which Linux limits to 128 KiB. */
enum { MAX_FILE = 4 << 20, MAX_COMMAND = 16 << 10, MAX_NESTING = 16 };

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_parser_t, yaml_parser_delete)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_token_t, yaml_token_delete)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_document_t, yaml_document_delete)

/* They follow the roles. */
enum { KEY_PROMISE = ROLE_STEP + 1, KEY_NEEDS, KEY_USER, KEYS };

typedef struct {
    TargetFile *file;
    yaml_document_t *document;
    const char *keys[KEYS + 1];
    guint lines[KEYS]; /* 0 for a key that has not been met */
} Reader;

bool target_file_blame(const TargetFile *file, guint line, GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return fail(error, "%s:%u: %s", file->path, line, g_strchomp(message));
}

static guint line_of(yaml_mark_t mark)
{
    return (guint)mark.line + 1;
}

static bool blame_syntax(const TargetFile *file, const yaml_parser_t *parser, const GString *bytes,
                         GError **error)
{
    if (parser->error == YAML_READER_ERROR) {
        guint line = 1;
        for (size_t i = 0; i < MIN(parser->problem_offset, bytes->len); i++)
            line += bytes->str[i] == '\n';
        return target_file_blame(file, line, error, "%s; save the file as plain UTF-8 text",
                                 parser->problem);
    }
    g_autofree char *context = parser->context
                                   ? g_strdup_printf(" (%s that begins on line %u)",
                                                     parser->context, line_of(parser->context_mark))
                                   : NULL;
    return target_file_blame(file, line_of(parser->problem_mark), error,
                             "this is not YAML: %s%s. Indent with spaces; if a command has \": \" "
                             "or begins with a sign, " QUOTE_IT,
                             parser->problem, context ?: "");
}

static void start_parser(yaml_parser_t *parser, const GString *bytes)
{
    yaml_parser_initialize(parser);
    yaml_parser_set_input_string(parser, (const unsigned char *)bytes->str, bytes->len);
}

/* YAML would take the ! of a command for a tag, and drop it without a word. */
static bool check_tokens(const TargetFile *file, const GString *bytes, GError **error)
{
    g_auto(yaml_parser_t) parser = {0};
    start_parser(&parser, bytes);
    for (;;) {
        g_auto(yaml_token_t) token = {0};
        if (!yaml_parser_scan(&parser, &token))
            return blame_syntax(file, &parser, bytes, error);
        const guint line = line_of(token.start_mark);
        if (token.type == YAML_TAG_TOKEN)
            return target_file_blame(file, line, error, "YAML takes a ! for a tag: " QUOTE_IT);
        if (parser.flow_level > MAX_NESTING)
            return target_file_blame(file, line, error, "the brackets are nested too deeply");
        if (token.type == YAML_STREAM_END_TOKEN)
            return true;
    }
}

static bool read_entry(const Reader *reader, const yaml_node_t *node, const char *what,
                       Entry *entry, GError **error)
{
    const guint line = line_of(node->start_mark);
    if (node->type != YAML_SCALAR_NODE)
        return target_file_blame(reader->file, line, error,
                                 "%s must be one text, and YAML reads this as a %s: " QUOTE_IT,
                                 what,
                                 node->type == YAML_MAPPING_NODE ? "key with a value" : "list");
    const char *text = (const char *)node->data.scalar.value;
    if (!text[strspn(text, " \t\n")])
        return target_file_blame(reader->file, line, error, "%s is empty", what);
    if (strlen(text) != node->data.scalar.length)
        return target_file_blame(reader->file, line, error, "%s has a NUL byte", what);
    if (strlen(text) > MAX_COMMAND)
        return target_file_blame(reader->file, line, error,
                                 "%s is longer than %d KiB: keep it in a script in $POWERCUT_HERE",
                                 what, MAX_COMMAND >> 10);
    *entry = (Entry){.text = g_strdup(text), .line = line};
    return true;
}

static void entry_clear(void *entry)
{
    g_free(((Entry *)entry)->text);
}

static GArray *entries_new(void)
{
    GArray *entries = ARRAY_NEW(Entry);
    g_array_set_clear_func(entries, entry_clear);
    return entries;
}

/* One text counts as a list of one. */
static GArray *read_list(const Reader *reader, const yaml_node_t *node, const char *what,
                         GError **error)
{
    g_autoptr(GArray) entries = entries_new();
    const yaml_node_item_t *items =
        node->type == YAML_SEQUENCE_NODE ? node->data.sequence.items.start : NULL;
    g_array_set_size(entries, items ? (guint)(node->data.sequence.items.top - items) : 1);
    for (guint i = 0; i < entries->len; i++)
        if (!read_entry(reader, items ? yaml_document_get_node(reader->document, items[i]) : node,
                        what, &g_array_index(entries, Entry, i), error))
            return NULL;
    return g_steal_pointer(&entries);
}

static bool read_steps(const Reader *reader, const yaml_node_t *node, GError **error)
{
    g_autoptr(GArray) steps = read_list(reader, node, "a step", error);
    if (!steps)
        return false;
    ARRAY_EACH (Entry, step, steps) {
        g_ptr_array_add(reader->file->subject->steps, g_steal_pointer(&step->text));
        g_array_append_val(reader->file->step_lines, step->line);
    }
    return true;
}

static bool read_needs(const Reader *reader, const yaml_node_t *node, GError **error)
{
    g_autoptr(GArray) needs = read_list(reader, node, "a needed program", error);
    if (!needs)
        return false;
    ARRAY_EACH (const Entry, need, needs) {
        const char *separators = node->type == YAML_SCALAR_NODE ? ", \n" : "\n";
        g_auto(GStrv) names = g_strsplit_set(need->text, separators, -1);
        for (char **name = names; *name; name++)
            if (**name)
                ARRAY_PUSH(reader->file->needs, Entry, g_strdup(*name), need->line);
    }
    return true;
}

/* Sets *index to the word's place among the choices. */
static bool read_choice(const Reader *reader, const yaml_node_t *node, const char *what,
                        const char *const *choices, guint *index, GError **error)
{
    Entry entry = {0};
    g_autofree char *name = g_strconcat("a ", what, NULL);
    if (!read_entry(reader, node, name, &entry, error))
        return false;
    g_autofree char *word = g_strstrip(entry.text);
    for (*index = 0; choices[*index]; ++*index)
        if (g_ascii_strcasecmp(word, choices[*index]) == 0)
            return true;
    g_autofree char *all = g_strjoinv(", ", (char **)choices);
    return target_file_blame(reader->file, entry.line, error,
                             "there is no %s '%s'; did you mean '%s'? The %ss are %s", what, word,
                             text_nearest(word, choices), what, all);
}

static bool read_value(const Reader *reader, guint key, const yaml_node_t *node, GError **error)
{
    TargetFile *file = reader->file;
    g_autofree char *what = g_strdup_printf("`%s`", reader->keys[key]);
    Entry command = {0};
    switch (key) {
    case ROLE_STEP:
        return read_steps(reader, node, error);
    case KEY_NEEDS:
        return read_needs(reader, node, error);
    case KEY_PROMISE:
        return read_choice(reader, node, "promise", promise_names, &file->subject->promise, error);
    case KEY_USER:
        return read_entry(reader, node, what, &file->user, error);
    default:
        if (!read_entry(reader, node, what, &command, error))
            return false;
        file->subject->commands[key] = command.text;
        file->lines[key] = reader->lines[key];
        return true;
    }
}

static bool check_keys(const Reader *reader, guint first_line, GError **error)
{
    const TargetFile *file = reader->file;
    const guint *lines = reader->lines;
    if (!file->subject->steps->len)
        return target_file_blame(file, lines[ROLE_STEP] ?: first_line, error,
                                 "it needs `steps`, a list of at least one command");
    if (!lines[ROLE_DUMP] == !lines[ROLE_CHECK])
        return target_file_blame(file, MAX(lines[ROLE_DUMP], lines[ROLE_CHECK]) ?: first_line,
                                 error, "it needs either `dump` or `check`, and not both");
    if (lines[KEY_PROMISE] && lines[ROLE_CHECK])
        return target_file_blame(file, lines[KEY_PROMISE], error,
                                 "`promise` is about the dump, and there is a `check` instead");
    return !lines[ROLE_READY] || lines[ROLE_SERVE] ||
           target_file_blame(file, lines[ROLE_READY], error, "there is `ready`, but no `serve`");
}

static bool read_document(TargetFile *file, yaml_document_t *document, GError **error)
{
    Reader reader = {
        .file = file,
        .document = document,
        .keys = {[KEY_PROMISE] = "promise", [KEY_NEEDS] = "needs", [KEY_USER] = "user"}};
    memcpy(reader.keys, role_names, KEY_PROMISE * sizeof *role_names);
    const yaml_node_t *root = yaml_document_get_root_node(document);
    if (!root || root->type != YAML_MAPPING_NODE)
        return target_file_blame(
            file, root ? line_of(root->start_mark) : 1, error,
            "a target file has keys with values, such as `steps:` and `dump:`");
    for (const yaml_node_pair_t *pair = root->data.mapping.pairs.start;
         pair < root->data.mapping.pairs.top; pair++) {
        const yaml_node_t *name = yaml_document_get_node(document, pair->key);
        guint key = 0;
        if (!read_choice(&reader, name, "key", reader.keys, &key, error))
            return false;
        if (reader.lines[key])
            return target_file_blame(file, line_of(name->start_mark), error,
                                     "`%s` is on line %u already", reader.keys[key],
                                     reader.lines[key]);
        reader.lines[key] = line_of(name->start_mark);
        if (!read_value(&reader, key, yaml_document_get_node(document, pair->value), error))
            return false;
    }
    return check_keys(&reader, line_of(root->start_mark), error);
}

static bool parse(TargetFile *file, const GString *bytes, GError **error)
{
    g_auto(yaml_parser_t) parser = {0};
    g_auto(yaml_document_t) first = {0};
    start_parser(&parser, bytes);
    if (!yaml_parser_load(&parser, &first))
        return blame_syntax(file, &parser, bytes, error);
    for (;;) {
        g_auto(yaml_document_t) next = {0};
        if (!yaml_parser_load(&parser, &next))
            return blame_syntax(file, &parser, bytes, error);
        const yaml_node_t *root = yaml_document_get_root_node(&next);
        if (!root)
            return read_document(file, &first, error);
        if (root->type != YAML_SCALAR_NODE || root->data.scalar.length)
            return target_file_blame(file, line_of(root->start_mark), error,
                                     "a second document begins; a file holds one target");
    }
}

/* It may be a pipe, or never end. */
static GString *read_bytes(const char *path, GError **error)
{
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC);
    g_autoptr(GString) bytes = g_string_new(NULL);
    char chunk[16 << 10];
    ssize_t count = -1;
    while (fd >= 0 && bytes->len <= MAX_FILE && (count = read(fd, chunk, sizeof chunk)) > 0)
        g_string_append_len(bytes, chunk, count);
    if (count == 0)
        return g_steal_pointer(&bytes);
    if (count < 0)
        error_set(error, errno, "cannot read %s", path);
    else
        error_set(error, 0, "%s is no target file: it has more than %d MiB", path, MAX_FILE >> 20);
    return NULL;
}

static char *name_of(const char *path)
{
    char *name = g_path_get_basename(path), *dot = strrchr(name, '.');
    if (dot && dot > name &&
        (!g_ascii_strcasecmp(dot, ".yaml") || !g_ascii_strcasecmp(dot, ".yml")))
        *dot = '\0';
    return name;
}

TargetFile *target_file_load(const char *path, GError **error)
{
    g_autoptr(GString) bytes = read_bytes(path, error);
    if (!bytes)
        return NULL;
    /* Text that is pasted from a web page has no-break spaces, which neither YAML nor sh knows. */
    if (g_utf8_validate(bytes->str, (gssize)bytes->len, NULL))
        g_string_replace(bytes, "\u00a0", " ", 0);
    g_autoptr(TargetFile) file = g_new(TargetFile, 1);
    *file = (TargetFile){.path = g_strdup(path),
                         .name = name_of(path),
                         .subject = subject_new(),
                         .step_lines = ARRAY_NEW(guint),
                         .needs = entries_new()};
    if (bytes->str[0] == '#')
        file->about = g_strstrip(g_strndup(bytes->str + 1, strcspn(bytes->str + 1, "\n")));
    g_autofree char *directory = g_path_get_dirname(path);
    file->subject->here = path_resolve(directory);
    return check_tokens(file, bytes, error) && parse(file, bytes, error) ? g_steal_pointer(&file)
                                                                         : NULL;
}

void target_file_free(TargetFile *file)
{
    g_free(file->path);
    g_free(file->name);
    g_free(file->about);
    subject_free(file->subject);
    g_array_unref(file->step_lines);
    g_array_unref(file->needs);
    entry_clear(&file->user);
    g_free(file);
}

const Entry *target_file_missing(const TargetFile *file)
{
    ARRAY_EACH (const Entry, need, file->needs) {
        g_autofree char *found = g_find_program_in_path(need->text);
        if (!found)
            return need;
    }
    return NULL;
}

bool target_file_resolve(TargetFile *file, GError **error)
{
    const Entry *missing = target_file_missing(file);
    if (missing)
        return target_file_blame(file, missing->line, error,
                                 "it needs %s, which is not on the PATH", missing->text);
    file->subject->uid = geteuid();
    file->subject->gid = getegid();
    if (!file->user.text || geteuid() != 0)
        return true;
    const char *name = g_strstrip(file->user.text);
    guint64 number;
    const struct passwd *user = g_ascii_string_to_unsigned(name, 10, 0, G_MAXUINT32, &number, NULL)
                                    ? getpwuid((uid_t)number)
                                    : getpwnam(name);
    if (!user)
        return target_file_blame(file, file->user.line, error, "there is no user '%s'", name);
    file->subject->uid = user->pw_uid;
    file->subject->gid = user->pw_gid;
    return true;
}
