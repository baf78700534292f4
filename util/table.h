/* Rows on standard output, as aligned text, CSV or JSON. Cells are added left to right. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum { FORMAT_TABLE, FORMAT_CSV, FORMAT_JSON } Format;

typedef struct Table Table;

Table *table_new(Format format, const char *const *null_terminated_columns);
void table_null(Table *table);
void table_boolean(Table *table, bool value);
void table_integer(Table *table, int64_t value);
/* Negative `decimals` keeps every digit. */
void table_real(Table *table, double value, int decimals);
/* NULL is a null cell. */
void table_text(Table *table, const char *text);
void table_bytes(Table *table, const char *bytes, size_t length);
/* Prints what is still held back, and frees the table. */
void table_end(Table *table);
