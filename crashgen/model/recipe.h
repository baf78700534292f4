/* Losses as text, the form in which results keep them. It speaks of operations and bytes, not of
 * effect numbers, so it stays valid from release to release.
 *
 * Words are separated by spaces:
 *   12  all of operation 12       12-40      all of operations 12 to 40
 *   12o its old name stays        12z        the sectors that it zeroed stay
 *   12s its size is lost          12s8192    its size stopped at 8192
 *   12d0-8192  its data from byte 0 up to byte 8192 of the file
 *   12t its file has the times from before it
 *   stale      as the last word: data that never arrived shows as stale bytes */
#pragma once

#include "crashgen/model/state.h"

char *recipe_write(const Effects *effects, const GArray *losses);
GArray *recipe_read(const Effects *effects, Seq cut, const char *recipe, GError **error);
