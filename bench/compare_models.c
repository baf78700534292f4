/* compare_models FILESYSTEM REPLAYS CASE...
 *
 * Compares a filesystem's model with its kernel. A CASE is a litmus file, a scenario with its steps
 * between semicolons, or FIRST-LAST for the random workloads of those seeds; with a + after it, for
 * those over two volumes, with extended attributes, nameless files and sync_file_range. It prints
 * every real state that the model lacks, and exits with 1 if there is one. With SHOW set, it also
 * prints the real states (+) and those that only the model has (?). */
#include <err.h>
#include <stdio.h>

#include "crashgen/kernel/search.h"
#include "crashgen/sampling/sampling.h"
#include "tests/support/scenario.h"
#include "util/helper.h"
#include "util/interrupt.h"

typedef struct {
    const char *filesystem;
    unsigned replays;
    unsigned workloads, images, unmountable, real, modelled, lacking;
} Comparison;

static Offer collect(void *states, State *state)
{
    const bool is_new = g_hash_table_add(states, tree_dump(&state->tree));
    state_free(state);
    return is_new ? OFFER_NEW : OFFER_SEEN;
}

static unsigned print_only_in(GHashTable *some, GHashTable *other, const char *mark)
{
    unsigned count = 0;
    GHashTableIter each;
    gpointer dump;
    for (g_hash_table_iter_init(&each, some); g_hash_table_iter_next(&each, &dump, NULL);)
        if (!other || !g_hash_table_contains(other, dump)) {
            printf("  %s %s\n", mark, (char *)dump);
            count++;
        }
    return count;
}

static void compare(Comparison *comparison, const char *name, const char *text)
{
    g_autoptr(Trace) trace = scenario_trace(text);
    g_autoptr(Effects) effects = effects_new(trace, BLOCK_BYTES, NULL);
    g_autoptr(GHashTable) real = state_set_new();
    g_autoptr(GHashTable) modelled = allowed_states(trace, comparison->filesystem);
    g_autoptr(GError) error = NULL;
    KernelSearch search = {.effects = effects,
                           .volume = {.type = comparison->filesystem},
                           .seed = g_str_hash(text),
                           .patience = comparison->replays,
                           .max_replays = comparison->replays,
                           .images_per_replay = 12,
                           .offer = collect,
                           .context = real};
    const bool has_run = kernel_search_run(&search, &error);
    if (!has_run || search.unmountable || state_missing_from(real, modelled) || getenv("SHOW"))
        printf("%s%s%s\n", name, has_run ? "" : ": ", has_run ? "" : error->message);
    comparison->lacking += print_only_in(real, modelled, "the model lacks") + !has_run;
    if (getenv("SHOW")) {
        print_only_in(real, NULL, "+");
        print_only_in(modelled, real, "?");
    }
    fflush(stdout);
    comparison->workloads++;
    comparison->images += search.images;
    comparison->unmountable += search.unmountable;
    comparison->real += g_hash_table_size(real);
    comparison->modelled += g_hash_table_size(modelled);
}

int main(int count, char **words)
{
    helper_dispatch(words);
    if (count < 4)
        errx(2, "usage: compare_models FILESYSTEM REPLAYS CASE...");
    interrupt_catch();
    Comparison comparison = {.filesystem = words[1],
                             .replays = (unsigned)strtoul(words[2], NULL, 10)};
    for (char **word = words + 3; *word && !interrupt_signal(); word++) {
        g_autofree char *file = NULL;
        char *rest;
        const unsigned long first = strtoul(*word, &rest, 10),
                            last = *rest == '-' ? strtoul(rest + 1, &rest, 10) : 0;
        if (!last)
            compare(&comparison, *word,
                    g_file_get_contents(*word, &file, NULL, NULL) ? file : *word);
        for (unsigned long seed = first; last && seed <= last && !interrupt_signal(); seed++) {
            g_autofree char *text = (*rest == '+' ? scenario_random_features : scenario_random)(
                (uint32_t)seed, 4 + (unsigned)seed % 5);
            compare(&comparison, text, text);
        }
    }
    printf(
        "%s: %u workloads, %u images (%u unmountable), %u real states, %u modelled, %u lacking\n",
        comparison.filesystem, comparison.workloads, comparison.images, comparison.unmountable,
        comparison.real, comparison.modelled, comparison.lacking);
    return comparison.lacking > 0;
}
