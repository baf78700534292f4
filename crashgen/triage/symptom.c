#include "crashgen/triage/symptom.h"

#include <sys/wait.h>

#include "crashgen/triage/folding.h"
#include "util/array.h"

/* An output with more lines than this is a log, of which only the complaints and the last
 * line count: the rest says how far the program got, and in which order its threads ran. */
enum { LONGEST_MESSAGE = 12, MAX_NOISE = 64 << 10, HEADLINE_CHARACTERS = 70, DIGEST_DIGITS = 6 };

static const char *const detail_marks[] = {
    [DETAIL_ALL_LINES] = "", [DETAIL_LAST_LINE] = " (last line)", [DETAIL_NONE] = " (any output)"};

struct SymptomReader {
    const Trace *trace;
    SymptomDetail detail;
    GPtrArray *passes;
    GString *noise;
    /* Made at the first failure, so that a campaign with none pays nothing. */
    Vocabulary *vocabulary;
    GHashTable *passing_lines; /* folded; the noise too */
    GRegex *complaint, *harmless;
};

typedef struct {
    char *printed, *folded;
    bool is_complaint, is_harmless;
} Line;

SymptomReader *symptom_reader_new(const Trace *trace, SymptomDetail detail, const char *noise)
{
    SymptomReader *reader = g_new(SymptomReader, 1);
    *reader = (SymptomReader){.trace = trace,
                              .detail = detail,
                              .noise = g_string_new(noise),
                              .passes = g_ptr_array_new_with_free_func(g_free)};
    return reader;
}

void symptom_reader_free(SymptomReader *reader)
{
    g_ptr_array_unref(reader->passes);
    g_clear_pointer(&reader->vocabulary, vocabulary_free);
    g_clear_pointer(&reader->passing_lines, g_hash_table_unref);
    g_clear_pointer(&reader->complaint, g_regex_unref);
    g_clear_pointer(&reader->harmless, g_regex_unref);
    g_string_free(reader->noise, true);
    g_free(reader);
}

void symptom_reader_add_pass(SymptomReader *reader, const char *output)
{
    g_assert(!reader->vocabulary);
    g_ptr_array_add(reader->passes, g_strdup(output ?: ""));
}

static void prepare(SymptomReader *reader)
{
    reader->vocabulary = vocabulary_new(reader->trace);
    reader->passing_lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    reader->complaint = g_regex_new(
        "error|fatal|panic|exception|assert|abort|fail|corrupt|damage|invalid|malformed|"
        "mismatch|missing|lost|wrong|unable|cannot|could not|no such",
        G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    /* A frame of a stack, or a line whose level says that it is no error. */
    reader->harmless = g_regex_new("^\\s+at |\\b(TRACE|DEBUG|INFO|NOTICE|LOG|WARN|WARNING)\\b",
                                   G_REGEX_RAW, 0, NULL);
    g_auto(GStrv) noise = g_strsplit(reader->noise->str, "\n", -1);
    for (char **line = noise; *line; line++)
        g_hash_table_add(reader->passing_lines, g_strdup(*line));
    for (guint i = 0; i < reader->passes->len; i++) {
        g_auto(GStrv) lines = g_strsplit(reader->passes->pdata[i], "\n", -1);
        for (char **line = lines; *line; line++) {
            char *folded = fold_line(reader->vocabulary, *line);
            if (folded)
                g_hash_table_add(reader->passing_lines, folded);
        }
    }
}

static void line_clear(void *line)
{
    g_free(((Line *)line)->printed);
    g_free(((Line *)line)->folded);
}

/* The lines on both sides of the gap in a long output are cut at a chance place. */
static bool is_beside_gap(char *const *lines, guint index)
{
    return g_strcmp0(lines[index + 1], "[...]") == 0 ||
           (index && strcmp(lines[index - 1], "[...]") == 0);
}

/* The first Line of each folded form that no pass has. */
static GArray *find_telling(SymptomReader *reader, const char *output)
{
    if (!reader->vocabulary)
        prepare(reader);
    GArray *telling = ARRAY_NEW(Line);
    g_array_set_clear_func(telling, line_clear);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_auto(GStrv) lines = g_strsplit(output, "\n", -1);
    for (guint i = 0; lines[i]; i++) {
        g_autofree char *folded =
            is_beside_gap(lines, i) ? NULL : fold_line(reader->vocabulary, lines[i]);
        if (!folded || g_hash_table_contains(reader->passing_lines, folded) ||
            g_hash_table_contains(seen, folded))
            continue;
        g_hash_table_add(seen, folded);
        const bool is_harmless = g_regex_match(reader->harmless, lines[i], 0, NULL);
        const bool is_complaint = !is_harmless && g_regex_match(reader->complaint, folded, 0, NULL);
        ARRAY_PUSH(telling, Line, .printed = g_strdup(lines[i]), .folded = g_steal_pointer(&folded),
                   .is_complaint = is_complaint, .is_harmless = is_harmless);
    }
    return telling;
}

void symptom_reader_learn_noise(SymptomReader *reader, const Verdict *with, const Verdict *without)
{
    g_autoptr(GArray) lines = find_telling(reader, with->clue ?: "");
    g_autoptr(GArray) others = find_telling(reader, without->clue ?: "");
    g_autoptr(GHashTable) steady = g_hash_table_new(g_str_hash, g_str_equal);
    ARRAY_EACH (const Line, line, others)
        g_hash_table_add(steady, line->folded);
    ARRAY_EACH (const Line, line, lines)
        if (!g_hash_table_contains(steady, line->folded) && reader->noise->len < MAX_NOISE) {
            g_hash_table_add(reader->passing_lines, g_strdup(line->folded));
            g_string_append_printf(reader->noise, "%s\n", line->folded);
        }
}

const char *symptom_reader_noise(const SymptomReader *reader)
{
    return reader->noise->str;
}

static size_t count_of(const char *text, char wanted)
{
    size_t count = 0;
    for (; *text; text++)
        count += *text == wanted;
    return count;
}

static bool has_complaint(const GArray *lines)
{
    ARRAY_EACH (const Line, line, lines)
        if (line->is_complaint)
            return true;
    return false;
}

/* Threads may print in any order, so the choice goes by the text: complaints first, then that of
 * most words, which tends to have the reason. */
static bool is_better_headline(const Line *line, const Line *best)
{
    if (!best || line->is_complaint != best->is_complaint)
        return !best || line->is_complaint;
    return (COMPARE(count_of(line->folded, ' '), count_of(best->folded, ' '))
                ?: strcmp(line->folded, best->folded)) > 0;
}

/* One line stands for them, and a digest for all that is left out. */
static void append_lines(GString *text, const GArray *lines, SymptomDetail detail, bool is_log)
{
    const Line *headline = NULL;
    guint count = 0;
    Hash sum = 0;
    ARRAY_EACH (const Line, line, lines) {
        const bool is_last = line == &ARRAY_LAST(lines, Line) &&
                             !(is_log && line->is_harmless && detail == DETAIL_ALL_LINES);
        if (!is_last && (detail == DETAIL_LAST_LINE || (is_log && !line->is_complaint)))
            continue;
        count++;
        sum += hash_text(line->folded);
        headline = is_better_headline(line, headline) ? line : headline;
    }
    if (!headline)
        return;
    const glong length = g_utf8_strlen(headline->folded, -1);
    g_autofree char *shown =
        g_utf8_substring(headline->folded, 0, MIN(length, HEADLINE_CHARACTERS));
    g_string_append_printf(text, ": %s", shown);
    char digest[HASH_TEXT_SIZE];
    if (count > 1 || length > HEADLINE_CHARACTERS)
        g_string_append_printf(text, " ... [%.*s]", DIGEST_DIGITS, hash_format(sum, digest));
}

const char *symptom_of(SymptomReader *reader, const Verdict *verdict)
{
    if (!verdict->kind)
        return NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    if (!verdict->wait_status)
        g_string_append(text, verdict->kind);
    else if (WIFEXITED(verdict->wait_status))
        g_string_printf(text, "exit %d", WEXITSTATUS(verdict->wait_status));
    else
        g_string_printf(text, "SIG%s", sigabbrev_np(WTERMSIG(verdict->wait_status)) ?: "RT");
    if (verdict->clue && *verdict->clue && reader->detail != DETAIL_NONE) {
        g_autoptr(GArray) lines = find_telling(reader, verdict->clue);
        append_lines(text, lines, reader->detail,
                     count_of(verdict->clue, '\n') > LONGEST_MESSAGE && has_complaint(lines));
    }
    return g_intern_string(g_string_append(text, detail_marks[reader->detail])->str);
}

SymptomDetail symptom_detail(const char *symptom)
{
    SymptomDetail detail = DETAIL_NONE;
    while (detail > DETAIL_ALL_LINES && !g_str_has_suffix(symptom ?: "", detail_marks[detail]))
        detail--;
    return detail;
}

GPtrArray *symptom_telling_lines(SymptomReader *reader, const char *output, guint limit)
{
    g_autoptr(GArray) lines = find_telling(reader, output);
    g_autofree bool *is_chosen = g_new0(bool, lines->len + 1);
    guint chosen = 0;
    /* The first complaints, leaving room for two lines at the end; then from the end backwards. */
    for (guint i = 0; i < lines->len && chosen + 2 < limit; i++) {
        is_chosen[i] = g_array_index(lines, Line, i).is_complaint;
        chosen += is_chosen[i];
    }
    for (guint i = lines->len; i-- > 0 && chosen < limit;) {
        chosen += !is_chosen[i];
        is_chosen[i] = true;
    }
    GPtrArray *telling = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < lines->len; i++)
        if (is_chosen[i])
            g_ptr_array_add(telling, g_strdup(g_array_index(lines, Line, i).printed));
    return telling;
}
