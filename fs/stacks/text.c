#include "fs/stacks/text.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <inttypes.h>

#include "util/array.h"
#include "util/hash.h"
#include "util/text.h"

struct Symbols {
    GHashTable *readers; /* by Module */
    GHashTable *places;  /* by a hash of the Frame */
};

typedef struct {
    Dwfl *session;
    Dwfl_Module *module; /* NULL if the file cannot be read */
} Reader;

/* What a frame is in the source. */
typedef struct {
    GPtrArray *lines; /* several where functions were inlined */
    bool has_source;
} Place;

static void reader_free(void *reader)
{
    dwfl_end(((Reader *)reader)->session);
    g_free(reader);
}

static void place_free(void *place)
{
    g_ptr_array_unref(((Place *)place)->lines);
    g_free(place);
}

Symbols *symbols_new(void)
{
    Symbols *symbols = g_new(Symbols, 1);
    *symbols = (Symbols){.readers = g_hash_table_new_full(NULL, NULL, NULL, reader_free),
                         .places = hash_table_new(place_free)};
    return symbols;
}

void symbols_free(Symbols *symbols)
{
    g_hash_table_unref(symbols->places);
    g_hash_table_unref(symbols->readers);
    g_free(symbols);
}

static int find_no_debuginfo(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
                             const char *path, const char *link, GElf_Word checksum, char **found)
{
    return -1;
}

static Dwfl_Module *open_symbols(Symbols *symbols, const Module *module)
{
    /* This looks in /usr/lib/debug alone. The standard search would ask debuginfod, and follow
     * paths that may lead into the mount. The runtime's is slow to load and of no interest. */
    static const Dwfl_Callbacks for_program = {.find_debuginfo = dwfl_build_id_find_debuginfo},
                                for_runtime = {.find_debuginfo = find_no_debuginfo};
    Reader *reader = g_hash_table_lookup(symbols->readers, module);
    if (reader)
        return reader->module;
    reader = g_new0(Reader, 1);
    g_hash_table_insert(symbols->readers, (void *)module, reader);
    if (module->file < 0 || module_fate(module) == MODULE_OVERWRITTEN)
        return NULL;
    reader->session = dwfl_begin(module->is_runtime ? &for_runtime : &for_program);
    Fd file = fcntl(module->file, F_DUPFD_CLOEXEC, 0);
    if (file >= 0)
        reader->module = dwfl_report_elf(reader->session, module->name, "", file, 0, true);
    if (!reader->module)
        fd_close(&file);
    dwfl_report_end(reader->session, NULL, NULL);
    return reader->module;
}

static bool find_unit(Dwarf *dwarf, Dwarf_Addr address, Dwarf_Die *unit)
{
    if (dwarf_addrdie(dwarf, address, unit))
        return true;
    /* clang writes no index of addresses. */
    for (Dwarf_CU *at = NULL; dwarf_get_units(dwarf, at, &at, NULL, NULL, unit, NULL) == 0;)
        if (dwarf_haspc(unit, address) > 0)
            return true;
    return false;
}

/* Adds the function that holds the address and those inlined there, innermost first. */
static bool find_functions(Dwarf_Die *scope, Dwarf_Addr address, GArray *functions)
{
    Dwarf_Die child;
    for (int end = dwarf_child(scope, &child); !end; end = dwarf_siblingof(&child, &child)) {
        const int tag = dwarf_tag(&child);
        if (tag == DW_TAG_namespace && find_functions(&child, address, functions))
            return true;
        if (dwarf_haspc(&child, address) > 0) {
            find_functions(&child, address, functions);
            if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine)
                g_array_append_val(functions, child);
            return true;
        }
    }
    return false;
}

static void find_inlined_call(Dwarf_Die *unit, Dwarf_Die *inlined, const char **file, int *line)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index, number = 0;
    *file = NULL;
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &index) == 0) {
        Dwarf_Files *files;
        if (dwarf_getsrcfiles(unit, &files, NULL) == 0)
            *file = dwarf_filesrc(files, index, NULL, NULL);
    }
    dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &number);
    *line = (int)number;
}

static char *source_line(const char *function, const char *path, int line)
{
    g_autofree char *file = g_path_get_basename(path ?: "?");
    return g_strdup_printf("%s (%s:%d)", function ?: "?", file, line);
}

static void add_source_lines(Dwfl_Module *module, Dwarf_Addr address, const char *symbol,
                             GPtrArray *lines)
{
    Dwarf_Addr bias;
    Dwarf *dwarf = dwfl_module_getdwarf(module, &bias);
    Dwarf_Die unit;
    /* With -gsplit-dwarf a unit has lines but no functions, so whose line it is cannot be told. */
    if (!dwarf || !find_unit(dwarf, address - bias, &unit) || dwarf_haschildren(&unit) <= 0)
        return;
    Dwarf_Line *row = dwarf_getsrc_die(&unit, address - bias);
    int line;
    if (dwarf_lineno(row, &line) != 0)
        return;
    const char *file = dwarf_linesrc(row, NULL, NULL);
    g_autoptr(GArray) functions = ARRAY_NEW(Dwarf_Die);
    find_functions(&unit, address - bias, functions);
    ARRAY_EACH (Dwarf_Die, function, functions) {
        /* Such as the wrappers that _FORTIFY_SOURCE puts around open and fprintf. */
        const bool is_wrapper = dwarf_tag(function) == DW_TAG_inlined_subroutine &&
                                dwarf_hasattr_integrate(function, DW_AT_artificial);
        if (!is_wrapper)
            g_ptr_array_add(lines, source_line(dwarf_diename(function) ?: symbol, file, line));
        find_inlined_call(&unit, function, &file, &line);
    }
    if (functions->len == 0 && symbol)
        g_ptr_array_add(lines, source_line(symbol, file, line));
}

static const Place *place_of(Symbols *symbols, Frame frame)
{
    const Hash key = hash_bytes(&frame, sizeof frame);
    Place *place = g_hash_table_lookup(symbols->places, &key);
    if (place)
        return place;
    place = g_new(Place, 1);
    g_hash_table_insert(symbols->places, hash_key(key), place);
    place->lines = g_ptr_array_new_with_free_func(g_free);

    Dwfl_Module *module = open_symbols(symbols, frame.module);
    const uint64_t in_call = frame.address - 1;
    GElf_Off offset;
    GElf_Sym entry;
    const char *symbol =
        module ? dwfl_module_addrinfo(module, in_call, &offset, &entry, NULL, NULL, NULL) : NULL;
    if (symbol && offset >= entry.st_size) /* libdw gave the nearest, which ends earlier */
        symbol = NULL;
    if (module)
        add_source_lines(module, in_call, symbol, place->lines);
    place->has_source = place->lines->len > 0;
    const char *name = frame.module->name;
    if (!place->has_source)
        g_ptr_array_add(place->lines,
                        symbol ? g_strdup_printf("%s+0x%" PRIx64 " (%s)", symbol, offset + 1, name)
                               : g_strdup_printf("%s+0x%" PRIx64, name, frame.address));
    return place;
}

/* A static program holds its C library, which shows only in having no source. */
static Range frames_to_show(Symbols *symbols, const Stack *stack)
{
    Range sourced = {.from = stack->count, .to = 0};
    for (size_t i = 0; stack->starts_in_program && i < stack->count; i++)
        if (place_of(symbols, stack->frames[i])->has_source)
            sourced = (Range){MIN(sourced.from, i), i + 1};
    return range_is_empty(sourced) ? (Range){0, stack->count} : sourced;
}

char *symbols_describe(Symbols *symbols, const Stack *stack)
{
    GString *text = g_string_new(NULL);
    const Range shown = frames_to_show(symbols, stack);
    int count = 0;
    for (size_t i = shown.from; i < shown.to; i++) {
        const GPtrArray *lines = place_of(symbols, stack->frames[i])->lines;
        for (guint j = 0; j < lines->len && count < SHOWN_FRAMES; j++) {
            g_autofree char *line = text_escape(lines->pdata[j], -1, ESCAPE_ONE_LINE);
            g_string_append_printf(text, "%s%s", count++ ? "\n" : "", line);
        }
    }
    return g_string_free(text, false);
}
