/* The file that a report is written to. Nothing is replaced but an empty file, or an earlier report
 * that nobody has edited. */
#pragma once

#include "util/error.h"

bool page_file_is_free(const char *path, GError **error);

/* Puts the doctype before `html`. A crash during the call leaves an earlier report or the whole
 * page; after it, the page is durable. What it replaces keeps its owner, mode and access list. */
bool page_file_write(const char *path, const char *html, GError **error);
