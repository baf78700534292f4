/* A table of workloads against models. For a person the models are columns; for a program there is
 * one row for each campaign. */
#pragma once

#include "results/store/results.h"

typedef struct Matrix Matrix;

/* The lists end in NULL, and must outlive the matrix. */
Matrix *matrix_new(const char *const *label_names, const GPtrArray *models,
                   const char *const *figure_names, int decimals);
void matrix_free(Matrix *matrix);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Matrix, matrix_free)

void matrix_begin_row(Matrix *matrix, const char *const *labels, const double *figures);
/* One for each model, in their order. */
void matrix_add(Matrix *matrix, const CampaignRow *campaign);
void matrix_print(const Matrix *matrix, Format format);
