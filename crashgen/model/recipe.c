#include "crashgen/model/recipe.h"

#include <inttypes.h>

#include "util/array.h"

#define STALE_WORD "stale"

static char letter_of(Part part)
{
    static const char letters[] = {
        [PART_NAME] = 'n',     [PART_OLD_NAME] = 'o', [PART_ATTRIBUTE] = 'a',
        [PART_DATA] = 'd',     [PART_HOLE] = 'z',     [PART_GROW] = 's',
        [PART_TRUNCATE] = 's', [PART_FLOOR] = 'f',    [PART_TIMES] = 't'};
    return letters[part];
}

/* How many of the losses from `first` on make up one whole operation; 0 if they do not. */
static guint whole_op(const Effects *effects, const GArray *losses, guint first, Seq seq)
{
    const EffectId start = effects_of_op(effects, seq).first;
    const guint count = effects_of_op(effects, seq).count;
    if (count == 0 || first + count > losses->len)
        return 0;
    const Loss *run = &g_array_index(losses, Loss, first);
    return run[0].effect == start && run[count - 1].effect == start + count - 1 &&
                   !run[count - 1].stopped_at
               ? count
               : 0;
}

/* Both write one word, and return how many losses it covers. */
static guint write_ops(GString *text, const Effects *effects, const GArray *losses, guint first)
{
    const Seq start = effect_at(effects, g_array_index(losses, Loss, first).effect)->seq;
    Seq end = start;
    guint next = first;
    for (; end <= effects->trace->last; end++) {
        const guint count = whole_op(effects, losses, next, end);
        if (!count)
            break;
        next += count;
    }
    if (end > start)
        g_string_append_printf(text, end == start + 1 ? "%d" : "%d-%d", start, end - 1);
    return next - first;
}

static guint write_part(GString *text, const Effects *effects, const GArray *losses, guint first)
{
    const Loss *loss = &g_array_index(losses, Loss, first);
    const Effect *effect = effect_at(effects, loss->effect);
    g_string_append_printf(text, "%d%c", effect->seq, letter_of(effect->part));
    if (loss->stopped_at)
        g_string_append_printf(text, "%" PRIu64, loss->stopped_at);
    if (effect->part != PART_DATA)
        return 1;
    guint count = 1;
    while (first + count < losses->len && loss[count].effect == loss->effect + count &&
           effect[count].part == PART_DATA && effect[count].seq == effect->seq)
        count++;
    g_string_append_printf(text, "%" PRIu64 "-%" PRIu64, effect->range.from,
                           effect[count - 1].range.to);
    return count;
}

char *recipe_write(const Effects *effects, const GArray *losses)
{
    GString *text = g_string_new(NULL);
    for (guint next = 0; next < losses->len;) {
        if (next)
            g_string_append_c(text, ' ');
        next += write_ops(text, effects, losses, next) ?: write_part(text, effects, losses, next);
    }
    if (losses_are_stale(losses))
        g_string_append(text, " " STALE_WORD);
    return g_string_free(text, false);
}

/* False if it does not come after those before. */
static bool add_loss(const Effects *effects, GArray *losses, Loss loss)
{
    if (losses->len && losses_compare(&ARRAY_LAST(losses, Loss), &loss, (void *)effects) >= 0)
        return false;
    g_array_append_val(losses, loss);
    return true;
}

static bool read_word(const Effects *effects, Seq cut, char *word, GArray *losses)
{
    const uint64_t first = g_ascii_strtoull(word, &word, 10);
    const uint64_t last = *word == '-' ? g_ascii_strtoull(word + 1, &word, 10) : first;
    const char letter = *word ? *word++ : '\0';
    Range range = {g_ascii_strtoull(word, &word, 10), 0};
    if (*word == '-')
        range.to = g_ascii_strtoull(word + 1, &word, 10);
    if (*word || first < 1 || last < first || last > (uint64_t)cut)
        return false;
    if (letter == letter_of(PART_TIMES))
        return first == last && effects->times_of_op[first] &&
               add_loss(effects, losses, (Loss){.effect = effects->times_of_op[first]});
    const guint before = losses->len;
    for (EffectId id = effects->through[first - 1]; id < effects->through[last]; id++) {
        const Effect *effect = effect_at(effects, id);
        if (letter && (letter != letter_of(effect->part) ||
                       (letter == 'd' && range_is_empty(range_overlap(range, effect->range)))))
            continue;
        const uint64_t stopped_at = letter == 's' ? range.from : 0;
        if (stopped_at > effect->range.to ||
            !add_loss(effects, losses, (Loss){.effect = id, .stopped_at = stopped_at}))
            return false;
    }
    return losses->len > before;
}

/* A name kept without the ones that it needs would not make a tree. */
static bool is_closed(const Effects *effects, Seq cut, const GArray *losses)
{
    g_autoptr(GHashTable) lost = g_hash_table_new(NULL, NULL);
    EffectId first = effects->through[cut];
    ARRAY_EACH (const Loss, loss, losses)
        if (effect_is_name(effect_at(effects, loss->effect))) {
            g_hash_table_add(lost, GUINT_TO_POINTER(loss->effect));
            first = MIN(first, loss->effect);
        }
    for (EffectId id = first; id < effects->through[cut]; id++) {
        if (!effect_is_name(effect_at(effects, id)) ||
            g_hash_table_contains(lost, GUINT_TO_POINTER(id)))
            continue;
        const EffectList needs = effect_needs(effects, id);
        for (uint32_t i = 0; i < needs.count; i++)
            if (g_hash_table_contains(lost, GUINT_TO_POINTER(needs.ids[i])))
                return false;
    }
    return true;
}

GArray *recipe_read(const Effects *effects, Seq cut, const char *recipe, GError **error)
{
    g_autoptr(GArray) losses = ARRAY_NEW(Loss);
    g_auto(GStrv) words = g_strsplit(recipe, " ", -1);
    bool ok = cut >= 0 && cut <= effects->trace->last;
    for (char **word = words; ok && *word; word++)
        ok = !word[1] && strcmp(*word, STALE_WORD) == 0 ? losses_make_stale(effects, losses)
                                                        : read_word(effects, cut, *word, losses);
    if (ok && is_closed(effects, cut, losses))
        return g_steal_pointer(&losses);
    error_set(error, 0, "damaged: the outcome does not fit its trace");
    return NULL;
}
