/* A token is what lies between spaces, quotes and brackets; a word is a run of letters and digits.
 * A file's name is folded as a whole token. Its parts, and the words of acks and of short writes,
 * are folded only where many values take turns, so that "snapshot.0" does not take "snapshot" out
 * of every message. */
#include "crashgen/triage/folding.h"

#include "util/text.h"

#define SEPARATORS " \t\r\n\"'`()[]{}<>,;:=|"

enum { MANY_WORDS = 8, SHORT_WRITE = 80, MAX_WORDS = 1000 * 1000 };

struct Vocabulary {
    GHashTable *tokens, *words;
};

static GHashTable *string_table_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static bool is_letter(char c)
{
    return g_ascii_isalpha(c) || c & 0x80;
}

static size_t word_length(const char *text)
{
    size_t length = 0;
    while (is_letter(text[length]) || g_ascii_isdigit(text[length]))
        length++;
    return length;
}

/* The words of some texts of one sort, each with the number of its uses. */
typedef struct {
    GHashTable *uses;
    guint texts;
} Pool;

static void pool_add(Pool *pool, const void *bytes, size_t size)
{
    g_autofree char *text = g_strndup(bytes, size);
    pool->texts++;
    for (const char *at = text; *at && g_hash_table_size(pool->uses) < MAX_WORDS;) {
        const size_t length = word_length(at);
        if (length && strcspn(at, G_CSET_DIGITS) >= length) {
            char *word = g_strndup(at, length);
            const guint uses = GPOINTER_TO_UINT(g_hash_table_lookup(pool->uses, word));
            g_hash_table_insert(pool->uses, word, GUINT_TO_POINTER(uses + 1));
        }
        at += MAX(length, 1);
    }
}

/* A word that most of the texts have does not vary. Frees the pool. */
static void take_varying_words(Vocabulary *vocabulary, Pool *pool, guint least_words)
{
    GHashTableIter each;
    gpointer word, uses;
    g_hash_table_iter_init(&each, pool->uses);
    while (g_hash_table_size(pool->uses) >= least_words &&
           g_hash_table_iter_next(&each, &word, &uses))
        if (2 * GPOINTER_TO_UINT(uses) <= pool->texts)
            g_hash_table_add(vocabulary->words, g_strdup(word));
    g_hash_table_unref(pool->uses);
}

static void add_name(Vocabulary *vocabulary, const char *name)
{
    g_autofree char *printed = text_escape(name, -1, ESCAPE_NOT_UTF8);
    g_auto(GStrv) tokens = g_strsplit_set(printed, SEPARATORS, -1);
    for (char **token = tokens; *token; token++)
        if (**token)
            g_hash_table_add(vocabulary->tokens, g_strdup(*token));
}

Vocabulary *vocabulary_new(const Trace *trace)
{
    Vocabulary *vocabulary = g_new(Vocabulary, 1);
    *vocabulary = (Vocabulary){.tokens = string_table_new(), .words = string_table_new()};
    Pool names = {.uses = string_table_new()}, acks = {.uses = string_table_new()},
         writes = {.uses = string_table_new()};
    for (Seq seq = trace->first; seq <= trace->last; seq++) {
        const Op *op = trace_op(trace, seq);
        const char *name = op_is_name(op) ? op->new_name ?: op->name : NULL;
        if (name)
            add_name(vocabulary, name);
        if (seq < 1)
            continue;
        if (name)
            pool_add(&names, name, strlen(name));
        else if (op->kind == OP_ACK && op->data)
            pool_add(&acks, op->data, op->length);
        else if (op->kind == OP_WRITE && op->data && op->length <= SHORT_WRITE &&
                 g_utf8_validate_len((const char *)op->data, op->length, NULL))
            pool_add(&writes, op->data, op->length);
    }
    take_varying_words(vocabulary, &names, MANY_WORDS);
    take_varying_words(vocabulary, &acks, 2);
    take_varying_words(vocabulary, &writes, MANY_WORDS);
    return vocabulary;
}

void vocabulary_free(Vocabulary *vocabulary)
{
    g_hash_table_unref(vocabulary->tokens);
    g_hash_table_unref(vocabulary->words);
    g_free(vocabulary);
}

typedef struct {
    const Vocabulary *vocabulary;
    GString *text;
    size_t after_star; /* where the latest '*' ends, if no word has come since; else 0 */
    bool has_word;
} Folder;

static void put_star(Folder *folder)
{
    GString *text = folder->text;
    if (folder->after_star) {
        g_string_truncate(text, folder->after_star);
        return;
    }
    if (text->len && strchr("-+\\", text->str[text->len - 1])) /* a sign, or the start of \xNN */
        g_string_truncate(text, text->len - 1);
    folder->after_star = g_string_append_c(text, '*')->len;
}

static bool is_varying_word(const Vocabulary *vocabulary, const char *word, bool is_escaped)
{
    static const char *const times[] = {"Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug",
                                        "Sep", "Oct", "Nov", "Dec", "Mon", "Tue", "Wed", "Thu",
                                        "Fri", "Sat", "Sun", "AM",  "PM",  NULL};
    g_autofree char *without_numbers = text_fold_numbers(word);
    return strchr(without_numbers, '#') || (is_escaped && *word == 'x') ||
           g_strv_contains(times, word) || g_hash_table_contains(vocabulary->words, word);
}

/* A name from the trace, a temporary file, or a path that is absolute or has one of those in it. */
static bool is_varying_token(const Vocabulary *vocabulary, const char *token)
{
    enum { SHORTEST_TEMPORARY = sizeof "tmpXXXXXX" - 1 };
    g_auto(GStrv) parts = g_strsplit(token, "/", -1);
    for (char **part = parts; *part; part++)
        if (g_hash_table_contains(vocabulary->tokens, *part) ||
            (g_str_has_prefix(*part, "tmp") && strlen(*part) >= SHORTEST_TEMPORARY))
            return true;
    return *token == '/';
}

static void fold_token(Folder *folder, const char *token)
{
    if (is_varying_token(folder->vocabulary, token)) {
        put_star(folder);
        return;
    }
    for (const char *at = token; *at;) {
        const size_t length = word_length(at);
        g_autofree char *word = g_strndup(at, length);
        if (!length) {
            g_string_append_c(folder->text, g_ascii_iscntrl(*at) ? ' ' : *at);
        } else if (is_varying_word(folder->vocabulary, word, at > token && at[-1] == '\\')) {
            put_star(folder);
        } else {
            g_string_append(folder->text, word);
            folder->after_star = 0;
            folder->has_word = true;
        }
        at += MAX(length, 1);
    }
}

char *fold_line(const Vocabulary *vocabulary, const char *line)
{
    g_autoptr(GString) plain = g_string_new(line);
    g_string_replace(plain, "\u2018", "'", 0);
    g_string_replace(plain, "\u2019", "'", 0);
    Folder folder = {.vocabulary = vocabulary, .text = g_string_new(NULL)};
    GString *text = folder.text;
    for (const char *at = plain->str; *at;) {
        size_t length = strcspn(at, SEPARATORS);
        while (length > 1 && strchr(".!?", at[length - 1])) /* the end of a sentence */
            length--;
        g_autofree char *token = g_strndup(at, length);
        if (length)
            fold_token(&folder, token);
        else if (!g_ascii_isspace(*at))
            g_string_append_c(text, *at);
        else if (text->len && text->str[text->len - 1] != ' ')
            g_string_append_c(text, ' ');
        at += MAX(length, 1);
    }
    char *folded = g_string_free(text, !folder.has_word);
    return folded ? g_strchomp(folded) : NULL;
}
