/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/hints.h"

#include <ctype.h>

#include "base/text.h"

#define SEARCH_DEPTH_MAX 3

static const Field *nested_table(const Field *field) {
        if (field->parse == parse_array)
                return nested_table(field->detail);
        return field->parse == parse_object ? field->detail : field->nested;
}

/* Looks exactly this many levels below the table, whose path is *home, and extends that to the find. */
static bool find_below(const Field *table, const char *key, int depth, FieldPath *home) {
        for (const Field *field = table; field && field->name; field++) {
                if (depth == 0) {
                        if (streq(field->name, key))
                                return true;
                        continue;
                }

                FieldPath below = field_path("%s%s%s%s", home->text, isempty(home->text) ? "" : ".",
                                             field->name, field->parse == parse_array ? "[]" : "");
                bool is_resource = depth == 1 && field->parse == parse_resource_list &&
                                   TEXT_IN(key, RESOURCE_CPU, RESOURCE_MEMORY);

                if (is_resource || find_below(nested_table(field), key, depth - 1, &below)) {
                        *home = below;
                        return true;
                }
        }
        return false;
}

/* The fewest steps up and down, since a wrong indentation is seldom off by much. */
static bool find_home(const Decoder *decoder, const char *key, int steps_max, FieldPath *ret) {
        for (int steps = 1; steps <= steps_max; steps++) {
                int depth = steps;

                for (const Enclosure *around = decoder->enclosure; around && depth >= 0;
                     around = around->outer, depth--) {
                        *ret = field_path("%.*s", (int) around->path_length, decoder->path.text);
                        if (find_below(around->table, key, depth, ret))
                                return true;
                }
        }
        return false;
}

FieldHint field_hint(const Decoder *decoder, const char *key) {
        size_t best_distance = 1 + strlen(key) / 3;
        FieldHint hint = {};

        /* Where unknown fields are allowed, most are real ones with a similar name: evictionSoft. */
        if (decoder->unknown_field == SEVERITY_WARNING)
                best_distance = MIN(best_distance, 3);

        for (const Field *field = decoder->enclosure->table; field->name; field++) {
                size_t distance = text_distance(key, field->name);

                if (distance < best_distance) {
                        best_distance = distance;
                        hint.nearest = field;
                }
        }

        /* A name that is right elsewhere beats one that is not very near. */
        if (!hint.nearest || best_distance > 1)
                hint.is_misplaced = find_home(decoder, key, SEARCH_DEPTH_MAX, &hint.home);
        if (hint.is_misplaced)
                hint.nearest = NULL;
        return hint;
}

FieldPath quantity_hint(const char *text) {
        size_t length = strspn(text, "0123456789.,");
        const char *unit = text + length + strspn(text + length, " ");
        FieldPath number = field_path("%.*s", (int) length, text);
        char letter = (char) toupper((unsigned char) unit[0]), *comma = strchr(number.text, ',');
        Quantity unused;

        /* Before three digits, it may just as well separate thousands. */
        if (comma && strspn(comma + 1, "0123456789") == 3 && number.text[0] != '0')
                return field_path(
                        "leave out commas between thousands, and write a decimal point for a fraction");
        if (comma)
                *comma = '.';

        if (length > 0 && quantity_parse(number.text, &unused) >= 0) {
                if (quantity_parse(AT("%s%s", number.text, unit), &unused) >= 0)
                        return field_path("write %s%s", number.text, unit);
                if (letter != '\0' && strchr("KMGT", letter)) {
                        if (strcasecmp(unit + 1, "i") == 0 || strcasecmp(unit + 1, "ib") == 0)
                                return field_path("write %s%ci", number.text, letter);
                        if (isempty(unit + 1) || strcasecmp(unit + 1, "b") == 0)
                                return field_path("write %s%ci (powers of 1024) or %s%c (powers of 1000)",
                                                  number.text, letter, number.text,
                                                  letter == 'K' ? 'k' : letter);
                }
        }
        return field_path(
                "write a number and at most one of the suffixes m, k, M, G, T, Ki, Mi, Gi or Ti, as in 250m, 0.5 or 128Mi");
}
