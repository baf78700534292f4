#include "util/table.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "util/array.h"
#include "util/text.h"

/* Aligned text takes its widths from the first rows, so that a long table streams. */
enum { ROWS_MEASURED = 2000, WIDEST_PADDING = 80 };

typedef enum { CELL_NULL, CELL_NUMBER, CELL_TEXT } CellType;

typedef struct {
    char *name; /* as printed */
    size_t width;
    bool is_numeric;
} Column;

struct Table {
    Format format;
    GArray *columns;
    GPtrArray *held; /* aligned cells that wait for their column's width */
    uint64_t cells;
};

static char *json_quote(const char *bytes, size_t length)
{
    g_autofree char *text = text_escape(bytes, (gssize)length, ESCAPE_NOT_UTF8);
    json_t *string = json_string_nocheck(text);
    char *quoted = json_dumps(string, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    json_decref(string);
    return quoted;
}

static char *csv_quote(const char *bytes, size_t length)
{
    g_autofree char *text = text_escape(bytes, (gssize)length, ESCAPE_KEEP_LINES);
    GString *cell = g_string_new(text);
    /* A spreadsheet would run these as formulas. */
    if (*text && strchr("=+-@\t\n", text[strspn(text, " ")] ?: ' '))
        g_string_prepend_c(cell, '\'');
    if (strpbrk(text, "\",;\t\n")) {
        g_string_replace(cell, "\"", "\"\"", 0);
        g_string_append_c(g_string_prepend_c(cell, '"'), '"');
    }
    return g_string_free(cell, false);
}

static char *quote(Format format, const char *bytes, size_t length)
{
    if (format == FORMAT_TABLE)
        return text_escape(bytes, (gssize)length, ESCAPE_ONE_LINE);
    return format == FORMAT_CSV ? csv_quote(bytes, length) : json_quote(bytes, length);
}

static size_t width_of(const char *text)
{
    return (size_t)g_utf8_strlen(text, -1);
}

static void print_held(Table *table)
{
    g_autoptr(GString) line = g_string_new(NULL);
    for (guint i = 0; i < table->held->len; i++) {
        const char *cell = table->held->pdata[i];
        const Column *column = &g_array_index(table->columns, Column, i % table->columns->len);
        const size_t width = width_of(cell), start = line->len;
        g_string_append(line, cell);
        for (size_t padded = width; padded < column->width; padded++)
            g_string_insert_c(line, column->is_numeric ? (gssize)start : -1, ' ');
        g_string_append(line, "  ");
        if ((i + 1) % table->columns->len == 0) {
            puts(g_strchomp(line->str));
            g_string_truncate(line, 0);
        }
    }
    g_ptr_array_set_size(table->held, 0);
}

static void add_cell(Table *table, CellType type, const char *cell)
{
    const guint count = table->columns->len, index = (guint)(table->cells % count);
    const uint64_t row = table->cells++ / count;
    Column *column = &g_array_index(table->columns, Column, index);
    const bool is_last = index + 1 == count;
    switch (table->format) {
    case FORMAT_CSV:
        fputs(cell, stdout);
        putchar(is_last ? '\n' : ',');
        break;
    case FORMAT_JSON:
        printf("%s%s: %s%s", index ? ", " : (row ? ",\n  {" : "\n  {"), column->name,
               type == CELL_NULL ? "null" : cell, is_last ? "}" : "");
        break;
    case FORMAT_TABLE:
        g_ptr_array_add(table->held, g_strdup(cell));
        if (row < ROWS_MEASURED) {
            column->width = MAX(column->width, MIN(width_of(cell), (size_t)WIDEST_PADDING));
            column->is_numeric |= type == CELL_NUMBER;
        } else if (is_last) {
            print_held(table);
        }
        break;
    }
}

Table *table_new(Format format, const char *const *null_terminated_columns)
{
    Table *table = g_new(Table, 1);
    *table = (Table){format, ARRAY_NEW(Column), g_ptr_array_new_with_free_func(g_free), 0};
    for (const char *const *name = null_terminated_columns; *name; name++) {
        char *printed = quote(format, *name, strlen(*name));
        ARRAY_PUSH(table->columns, Column, printed, width_of(printed), false);
        if (format == FORMAT_TABLE)
            g_ptr_array_add(table->held, g_strdup(printed));
        else if (format == FORMAT_CSV)
            printf("%s%c", printed, name[1] ? ',' : '\n');
    }
    if (format == FORMAT_JSON)
        putchar('[');
    return table;
}

void table_null(Table *table)
{
    add_cell(table, CELL_NULL, "");
}

void table_boolean(Table *table, bool value)
{
    if (table->format == FORMAT_TABLE)
        add_cell(table, CELL_TEXT, value ? "yes" : "no");
    else
        add_cell(table, CELL_TEXT, value ? "true" : "false");
}

void table_integer(Table *table, int64_t value)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, value);
    add_cell(table, CELL_NUMBER, digits);
}

void table_real(Table *table, double value, int decimals)
{
    g_autofree char *digits =
        decimals < 0 ? g_strdup_printf("%.15g", value) : g_strdup_printf("%.*f", decimals, value);
    add_cell(table, isfinite(value) ? CELL_NUMBER : CELL_NULL, digits);
}

void table_text(Table *table, const char *text)
{
    if (text)
        table_bytes(table, text, strlen(text));
    else
        table_null(table);
}

void table_bytes(Table *table, const char *bytes, size_t length)
{
    g_autofree char *cell = quote(table->format, bytes, length);
    add_cell(table, CELL_TEXT, cell);
}

void table_end(Table *table)
{
    print_held(table);
    if (table->format == FORMAT_JSON)
        puts(table->cells ? "\n]" : "]");
    ARRAY_EACH (Column, column, table->columns)
        g_free(column->name);
    g_array_unref(table->columns);
    g_ptr_array_unref(table->held);
    g_free(table);
}
