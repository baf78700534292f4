#include "cli/campaigns/matrix.h"

#include <inttypes.h>
#include <stdio.h>

#include "crashgen/model/model.h"
#include "util/array.h"

enum { MAX_LABELS = 2, MAX_FIGURES = 4 };

typedef struct {
    char *labels[MAX_LABELS];
    double figures[MAX_FIGURES];
    GArray *campaigns;
} Row;

struct Matrix {
    const char *const *label_names, *const *figure_names;
    const GPtrArray *models;
    int decimals;
    GArray *rows;
};

Matrix *matrix_new(const char *const *label_names, const GPtrArray *models,
                   const char *const *figure_names, int decimals)
{
    return g_memdup2(&(Matrix){label_names, figure_names, models, decimals, ARRAY_NEW(Row)},
                     sizeof(Matrix));
}

void matrix_free(Matrix *matrix)
{
    ARRAY_EACH (Row, row, matrix->rows) {
        for (size_t i = 0; i < MAX_LABELS; i++)
            g_free(row->labels[i]);
        g_array_unref(row->campaigns);
    }
    g_array_unref(matrix->rows);
    g_free(matrix);
}

void matrix_begin_row(Matrix *matrix, const char *const *labels, const double *figures)
{
    Row row = {.campaigns = ARRAY_NEW(CampaignRow)};
    for (size_t i = 0; matrix->label_names[i]; i++)
        row.labels[i] = g_strdup(labels[i]);
    for (size_t i = 0; matrix->figure_names[i]; i++)
        row.figures[i] = figures[i];
    g_array_append_val(matrix->rows, row);
}

void matrix_add(Matrix *matrix, const CampaignRow *campaign)
{
    g_array_append_vals(ARRAY_LAST(matrix->rows, Row).campaigns, campaign, 1);
}

static void add_verdicts(const Matrix *matrix, Table *table, const Row *row)
{
    ARRAY_EACH (const CampaignRow, campaign, row->campaigns) {
        g_autofree char *failed =
            campaign->failed ? g_strdup_printf("FAIL %" PRIu64 "/", campaign->failed) : NULL;
        g_autofree char *cell = g_strdup_printf("%s%" PRIu64 "%s", failed ?: "pass ",
                                                campaign->states, campaign->exhaustive ? "*" : "");
        table_text(table, cell);
    }
    for (guint i = row->campaigns->len; i < matrix->models->len; i++)
        table_null(table);
}

static void add_campaign(Table *table, const CampaignRow *campaign)
{
    table_text(table, campaign->model);
    table_text(table, campaign->failed ? "fail" : "pass");
    table_integer(table, campaign->id);
    table_integer(table, (int64_t)campaign->states);
    table_integer(table, (int64_t)campaign->failed);
    table_integer(table, campaign->exhaustive);
}

/* `campaign` is NULL for all of the row's. */
static void add_line(const Matrix *matrix, Table *table, const Row *row,
                     const CampaignRow *campaign)
{
    for (size_t i = 0; matrix->label_names[i]; i++)
        table_text(table, row->labels[i]);
    if (campaign)
        add_campaign(table, campaign);
    else
        add_verdicts(matrix, table, row);
    for (size_t i = 0; matrix->figure_names[i]; i++)
        table_real(table, row->figures[i], matrix->decimals);
}

void matrix_print(const Matrix *matrix, Format format)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)matrix->label_names);
    for (guint i = 0; format == FORMAT_TABLE && i < matrix->models->len; i++)
        g_strv_builder_add(builder, ((const Model *)matrix->models->pdata[i])->name);
    if (format != FORMAT_TABLE)
        g_strv_builder_add_many(builder, "model", "verdict", "campaign", "states", "failed",
                                "exhaustive", NULL);
    g_strv_builder_addv(builder, (const char **)matrix->figure_names);
    g_auto(GStrv) columns = g_strv_builder_end(builder);
    Table *table = table_new(format, (const char *const *)columns);
    ARRAY_EACH (const Row, row, matrix->rows) {
        if (format == FORMAT_TABLE)
            add_line(matrix, table, row, NULL);
        else
            ARRAY_EACH (const CampaignRow, campaign, row->campaigns)
                add_line(matrix, table, row, campaign);
    }
    table_end(table);
    if (format == FORMAT_TABLE)
        puts("\nNumbers are failing/checked states. The search was not exhaustive, except where "
             "there is a *.");
}
