/* A table of workloads against models. For a person the models are columns; for a program there is
 * one row for each campaign. */
#pragma once

#include "workloads/target/target.h"

void print_matrix(const Study *study, Format format);
