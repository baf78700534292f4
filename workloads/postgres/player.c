#include "workloads/postgres/player.h"

#include "crashgen/campaign/progress.h"
#include "util/array.h"
#include "util/interrupt.h"
#include "util/text.h"

typedef enum { BRANCH_RUNS, BRANCH_WAITS, BRANCH_DONE } Branch;

typedef struct {
    const Script *script;
    Strictness strictness;
    Driver *driver;
    ScriptReader reader;
    GArray *branches; /* of Branch, one for each open \if */
    bool wants_checkpoints;
    unsigned statements, failures, skipped;
    char *first_failure;
} Player;

static bool is_active(const Player *player)
{
    return !player->branches->len || ARRAY_LAST(player->branches, Branch) == BRANCH_RUNS;
}

static PGresult *play_sql(Player *player, const char *sql)
{
    Driver *driver = player->driver;
    g_autoptr(GError) failure = NULL;
    const Statement statement = {
        .sql = sql,
        .input = {.take = script_take_copy_data, .context = &player->reader},
        .has_checkpoints_inside = player->wants_checkpoints};
    player->wants_checkpoints = false;
    PGresult *result = driver_execute(driver, statement, &failure);
    player->statements++;
    if (!failure || driver->error)
        return result;
    /* As the checkpointer would, were its timer not turned off. */
    if (driver->expects_errors && g_ascii_strcasecmp(sql, "CHECKPOINT") == 0)
        driver_checkpoint(driver);
    if (driver->error)
        return result;
    if (interrupt_signal() || (player->strictness == MUST_SUCCEED && !driver->expects_errors))
        driver->error = g_steal_pointer(&failure);
    else if (!player->failures++)
        player->first_failure =
            g_strdup_printf("%s:%u: %.*s", player->script->path, player->reader.line,
                            (int)strcspn(failure->message, "\n"), failure->message);
    return result;
}

static void play_directive(Player *player, const char *directive)
{
    g_auto(GStrv) always = g_regex_split_simple("^always\\b:?\\s*", directive, 0, 0);
    if (always[1])
        driver_promise(player->driver, always[1]);
    else if (strcmp(directive, "restart") == 0)
        driver_restart(player->driver);
    else if (strcmp(directive, "checkpoint-inside") == 0)
        player->wants_checkpoints = true;
    else if (strcmp(directive, "start") != 0)
        error_set(
            &player->driver->error, 0,
            "there is no directive '%s'; they are start, always, restart and checkpoint-inside",
            directive);
}

static bool is_one_of(const char *word, const char *const *words)
{
    return g_strv_contains(words, word);
}

/* False if the command is none of those for branches. */
static bool play_branch(Player *player, char **words)
{
    const bool is_true =
        words[1] && g_regex_match_simple("^(t|y|on$|1$)", words[1], G_REGEX_CASELESS, 0);
    if (strcmp(words[0], "if") == 0) {
        const Branch branch = !is_active(player) ? BRANCH_DONE
                              : is_true          ? BRANCH_RUNS
                                                 : BRANCH_WAITS;
        g_array_append_val(player->branches, branch);
        return true;
    }
    if (!player->branches->len || !is_one_of(words[0], WORDS("elif", "else", "endif")))
        return false;
    Branch *branch = &ARRAY_LAST(player->branches, Branch);
    if (strcmp(words[0], "endif") == 0)
        g_array_set_size(player->branches, player->branches->len - 1);
    else if (*branch != BRANCH_WAITS)
        *branch = BRANCH_DONE;
    else if (is_true || strcmp(words[0], "else") == 0)
        *branch = BRANCH_RUNS;
    return true;
}

static void set_variable(Player *player, const char *prefix, const char *name, const char *value)
{
    g_hash_table_insert(player->reader.variables, g_strconcat(prefix, name, NULL), g_strdup(value));
}

/* \g and its kin. */
static void play_go(Player *player, char **words)
{
    g_autofree char *sql = script_take_unsent(&player->reader);
    g_autoptr(PGresult) result = play_sql(player, sql);
    for (int row = 0; row < PQntuples(result); row++)
        for (int i = 0; i < PQnfields(result) && !player->driver->error; i++) {
            if (strcmp(words[0], "gset") == 0)
                set_variable(player, words[1] ?: "", PQfname(result, i),
                             PQgetvalue(result, row, i));
            else if (strcmp(words[0], "gexec") == 0)
                PQclear(play_sql(player, PQgetvalue(result, row, i)));
        }
}

/* Only the database counts: the client stays on the recorded server, as its superuser. */
static void play_connect(Player *player, const char *database)
{
    Driver *driver = player->driver;
    if (database && *database != '-') {
        g_autoptr(PGconn) trial = cluster_connect(driver->served, database, NULL);
        player->skipped += !trial;
        if (!trial)
            return;
        g_free(driver->database);
        driver->database = g_strdup(database);
    }
    g_clear_pointer(&driver->client, PQfinish);
    set_variable(player, "", "DBNAME", driver->database ?: "postgres");
}

static void play_command(Player *player, const char *command)
{
    g_auto(GStrv) words = NULL;
    if (!g_shell_parse_argv(command, NULL, &words, NULL))
        words = g_strsplit(*command ? command : "?", " ", -1);
    if (play_branch(player, words) || !is_active(player))
        return;
    g_autofree char *rest = g_strjoinv("", words + 1 + (words[1] != NULL));
    if (is_one_of(words[0], WORDS("g", "gx", "gset", "gexec", "crosstabview"))) {
        play_go(player, words);
    } else if (is_one_of(words[0], WORDS("c", "connect"))) {
        play_connect(player, words[1]);
    } else if (is_one_of(words[0], WORDS("q", "quit"))) {
        player->reader.at = player->reader.end;
    } else if (words[1] && strcmp(words[0], "set") == 0) {
        set_variable(player, "", words[1], rest);
    } else if (words[1] && strcmp(words[0], "unset") == 0) {
        g_hash_table_remove(player->reader.variables, words[1]);
    } else if (words[1] && strcmp(words[0], "getenv") == 0) {
        const char *value = g_environ_getenv(player->script->environment, rest);
        if (value)
            set_variable(player, "", words[1], value);
    } else {
        player->skipped++;
        if (is_one_of(words[0], WORDS("r", "reset", "gdesc", "watch", "parse")))
            g_free(script_take_unsent(&player->reader));
        if (g_regex_match_simple("^copy\\b.*\\bfrom\\s+stdin", command, G_REGEX_CASELESS, 0))
            g_free(script_take_copy_data(&player->reader));
    }
}

static void sum_up(const Player *player)
{
    Driver *driver = player->driver;
    if (driver->recording && driver->steps <= 1) {
        error_set(&driver->error, 0, "%s changed nothing, so a pass would prove nothing%s%s",
                  player->script->path, player->failures ? ": " : "", player->first_failure ?: "");
        return;
    }
    progress_erase();
    if (player->failures)
        note("%u of %u statements failed, the first at %s", player->failures, player->statements,
             player->first_failure);
    if (player->skipped)
        note("%s: skipped %u psql command%s", player->script->path, player->skipped,
             plural(player->skipped));
}

void script_play(const Script *script, Strictness strictness, Driver *driver)
{
    g_autoptr(GArray) branches = ARRAY_NEW(Branch);
    Player player = {.script = script,
                     .strictness = strictness,
                     .driver = driver,
                     .reader = driver->recording
                                   ? script_reader_new(script, script->start, strlen(script->text))
                                   : script_reader_new(script, 0, script->start),
                     .branches = branches};
    set_variable(&player, "", "DBNAME", "postgres");
    for (PieceKind kind = PIECE_SQL; kind != PIECE_END && !driver->error;) {
        g_autofree char *text = NULL;
        kind = script_read(&player.reader, &text);
        if (kind == PIECE_COMMAND)
            play_command(&player, text);
        else if (kind == PIECE_SQL && is_active(&player))
            PQclear(play_sql(&player, text));
        else if (kind == PIECE_DIRECTIVE && is_active(&player))
            play_directive(&player, text);
        if (driver->error)
            g_prefix_error(&driver->error, "%s:%u: ", script->path, player.reader.line);
    }
    if (!driver->error && strictness == MAY_FAIL)
        sum_up(&player);
    script_reader_clear(&player.reader);
    g_free(player.first_failure);
}
