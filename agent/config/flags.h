/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The command line, read as the kubelet reads its own. No I/O. */
#pragma once

#include "document/problems.h"

/* Adds flags to an object that maps each flag's name to its value, in the form that its setting has in a
 * file. A later flag replaces an earlier one of its name, except that lists and maps grow. A flag that is
 * unknown or cannot be read is left out, and reported under the path "--FLAG". Its value, which may be a
 * secret, is not. */
void flags_parse(json_t *flags, char *const *arguments, size_t count, Problems *problems);

/* The text of a flag. NULL if it is missing or empty. */
static inline const char *flag_text(const json_t *flags, const char *name) {
        return isempty(json_get_string(flags, name)) ? NULL : json_get_string(flags, name);
}

static inline bool flag_is_on(const json_t *flags, const char *name) {
        return json_is_true(json_object_get(flags, name));
}
