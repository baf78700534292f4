#include "util/quantity.h"

#include <math.h>
#include <string.h>

typedef struct {
    const char *spellings; /* each between spaces */
    double factor;
} Unit;

static const Unit size_units[] = {
    {"  b byte bytes ", 1}, {" k kb kib ", 0x1p10}, {" m mb mib ", 0x1p20},
    {" g gb gib ", 0x1p30}, {" t tb tib ", 0x1p40}, {NULL, 0},
};

static const Unit duration_units[] = {
    {" us ", 1},
    {" ms msec ", 1e3},
    {"  s sec secs second seconds ", 1e6},
    {" m min mins minute minutes ", 60e6},
    {" h hr hour hours ", 3600e6},
    {" d day days ", 86400e6},
    {NULL, 0},
};

/* Reads one number and its unit, and moves past them. NAN if there is none. */
static double read_term(const char **cursor, const Unit *units)
{
    const char *at = *cursor + strspn(*cursor, " ");
    g_autofree char *digits = g_strndup(at, strspn(at, G_CSET_DIGITS "."));
    char *end;
    const double number = g_ascii_strtod(digits, &end);
    if (end == digits || *end)
        return NAN;
    at += strlen(digits);
    at += strspn(at, " ");
    const size_t letters = strspn(at, G_CSET_a_2_z G_CSET_A_2_Z);
    g_autofree char *word = g_ascii_strdown(at, (gssize)letters);
    g_autofree char *spelling = g_strdup_printf(" %s ", word);
    *cursor = at + letters + strspn(at + letters, " ");
    for (const Unit *unit = units; unit->spellings; unit++)
        if (strstr(unit->spellings, spelling))
            return number * unit->factor;
    return NAN;
}

bool parse_count(const char *text, uint64_t min, uint64_t max, uint64_t *count, GError **error)
{
    g_autoptr(GString) digits = g_string_new(text);
    if (g_regex_match_simple("^ *\\d{1,3}([,_]\\d{3})+ *$", text, 0, 0)) {
        g_string_replace(digits, ",", "", 0);
        g_string_replace(digits, "_", "", 0);
    }
    guint64 value;
    if (!g_ascii_string_to_unsigned(g_strstrip(digits->str), 10, min, max, &value, NULL))
        return fail(error,
                    "'%s' is not a whole number from %" G_GUINT64_FORMAT " to %" G_GUINT64_FORMAT,
                    text, min, max);
    *count = value;
    return true;
}

bool parse_size(const char *text, uint64_t min, uint64_t max, uint64_t *bytes, GError **error)
{
    const char *cursor = text;
    const double value = read_term(&cursor, size_units);
    if (isnan(value) || *cursor || value != floor(value))
        return fail(error, "'%s' is not a size, such as 4096, 64kB or 16MiB", text);
    if (value < (double)min || value > (double)max) {
        g_autofree char *low = g_format_size_full(min, G_FORMAT_SIZE_IEC_UNITS);
        g_autofree char *high = g_format_size_full(max, G_FORMAT_SIZE_IEC_UNITS);
        return fail(error, "'%s' is not between %s and %s", text, low, high);
    }
    *bytes = (uint64_t)value;
    return true;
}

bool parse_duration(const char *text, GTimeSpan *duration, GError **error)
{
    double total = 0;
    for (const char *cursor = text; *cursor && !isnan(total);)
        total += read_term(&cursor, duration_units);
    if (!(total >= 1 && total <= 366.0 * G_TIME_SPAN_DAY))
        return fail(error,
                    "'%s' is not a duration above zero and within a year, such as 300ms, "
                    "30s or 5m",
                    text);
    *duration = (GTimeSpan)total;
    return true;
}
