/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/parsers.h"

#include <inttypes.h>

void parse_path(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const char *path = NULL;

        parse_string(decoder, field, value, &path);
        if (path && path[0] != '/')
                decoder_error(decoder, "\"%s\" is relative; write an absolute path", path);
        else if (path)
                *(const char **) target = path;
}

/* Here "" turns the setting off, whereas leaving it out keeps the default. */
void parse_optional_path(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        *(const char **) target = NULL;
        parse_path(decoder, field, value, target);
}

void parse_address(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        const char **text = target;

        parse_text(decoder, field, value, text);
        if (*text && !text_is_ip_address(*text))
                decoder_error(decoder, "\"%s\" is not an IP address", *text);
}

/* As in the kubelet, 0 leaves the default. */
void parse_count(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        if (!json_is_integer(value) || json_integer_value(value) != 0)
                parse_int(decoder, field, value, target);
}

/* Zero leaves the default, since kubeadm writes "0s" for every duration that it does not set. */
void parse_period(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        usec_t period = 0;

        parse_duration(decoder, field, value, &period);
        if (period > 0 && period < field->min)
                decoder_error(decoder, "is too short; use %" PRIi64 "s or more, or 0s",
                              field->min / USEC_PER_SEC);
        else if (period > 0)
                *(usec_t *) target = period;
}

static bool is_zero(const json_t *value) {
        FOREACH_JSON_MEMBER(key, member, value)
                if (!is_zero(member))
                        return false;
        return TEXT_IN(strempty(json_string_value(value)), "", "0", "0s") && json_number_value(value) == 0 &&
               !json_is_true(value) && json_array_size(value) == 0;
}

void parse_unused(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        if (!is_zero(value))
                problem_warning(decoder->problems, decoder->path.text,
                                "keelet does not honour this setting");
}
