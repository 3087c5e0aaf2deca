/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "document/yaml.h"

#include <math.h>

static bool parse_integer(const char *text, int64_t *ret) {
        bool negative = text[0] == '-';
        const char *digits = text + (negative || text[0] == '+');
        unsigned long long magnitude;
        int base = 10;
        char *end;

        if (digits[0] == '0' && digits[1] != '\0') {
                bool has_letter = strchr("xXbBoO", digits[1]);

                base = strchr("xX", digits[1]) ? 16 : strchr("bB", digits[1]) ? 2 : 8;
                digits += 1 + has_letter;
        }
        if (isempty(digits) || digits[strspn(digits, DIGITS "abcdefABCDEF")] != '\0')
                return false;

        magnitude = strtoull(digits, &end, base);
        if (*end != '\0' || magnitude > INT64_MAX)
                return false;

        *ret = negative ? -(int64_t) magnitude : (int64_t) magnitude;
        return true;
}

static bool parse_real(const char *text, double *ret) {
        char *end;

        /* strtod() alone would also take "nan", "inf" and hexadecimal. */
        if (text[strspn(text, DIGITS "+-.eE")] != '\0')
                return false;
        *ret = strtod(text, &end);
        return end != text && *end == '\0' && isfinite(*ret);
}

json_t *yaml_plain_scalar(const char *text) {
        char number[128], *out = number;
        int64_t integer;
        double real;

        if (TEXT_IN(text, "", "~", "null", "Null", "NULL"))
                return json_null();
        if (TEXT_IN(text, "y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE"))
                return json_true();
        if (TEXT_IN(text, "n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE"))
                return json_false();
        if (!strchr(DIGITS "+-.", text[0]) || strlen(text) >= sizeof(number))
                return json_string(text);

        for (const char *p = text; *p; p++)
                if (*p != '_')
                        *out++ = *p;
        *out = '\0';

        if (parse_integer(number, &integer))
                return json_integer(integer);
        return parse_real(number, &real) ? json_real(real) : json_string(text);
}
