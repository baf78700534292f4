/* Fills an HTML template from JSON, in a small subset of Mustache.
 *
 *   {{name}}               the value, escaped; it is never searched for further tags
 *   {{+name}}              "s", unless the number is 1
 *   {{#name}}...{{/name}}  once for each item of an array, or once for any other value that is set
 *   {{^name}}...{{/name}}  once if the value is not set: absent, null, false, 0 or empty
 *
 * A name is looked up in the innermost section's value, then outwards; "." is that value itself.
 * A section cannot hold another of the same name. */
#pragma once

#include <glib.h>
#include <jansson.h>

GString *template_fill(const char *template, const json_t *values);
