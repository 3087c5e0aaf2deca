/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <ctype.h>

#include "api/quantity.h"

#define NANOS_PER_UNIT ((__int128) 1000000000)
#define NANOS_PER_MILLI ((__int128) 1000000)

/* The maximum leaves room to add up 10^8 quantities, and is a power of ten so no rounding exceeds it. */
#define NANOS_EXPONENT_MAX 30
#define NANOS_MAX (NANOS_PER_UNIT * NANOS_PER_UNIT * NANOS_PER_UNIT * 1000)

static const char *const decimal_suffixes[] = { "n", "u", "m", "", "k", "M", "G", "T", "P", "E", NULL };
static const char *const binary_suffixes[] = { "", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei", NULL };

/* digits × 10^exponent, with the least significant digit first. */
typedef struct Decimal {
        uint8_t digits[256];
        int64_t count, exponent;
} Decimal;

static void multiply_by_1024(Decimal *number) {
        unsigned carry = 0;

        for (int64_t i = 0; i < number->count || carry > 0; i++) {
                carry += 1024U * number->digits[i];
                number->digits[i] = carry % 10;
                number->count = MAX(number->count, i + 1);
                carry /= 10;
        }
}

static int apply_suffix(const char *suffix, Decimal *number, QuantityFormat *ret_family) {
        int decimal = text_index(decimal_suffixes, suffix), binary = text_index(binary_suffixes, suffix);
        int64_t exponent;

        if (decimal >= 0) {
                number->exponent += 3 * decimal - 9;
                *ret_family = QUANTITY_DECIMAL;
        } else if (binary >= 0) {
                while (binary-- > 0)
                        multiply_by_1024(number);
                *ret_family = QUANTITY_BINARY;
        } else {
                if (suffix[0] != 'e' && suffix[0] != 'E')
                        return -EINVAL;
                suffix += suffix[1] == '+' && suffix[2] != '-' ? 2 : 1;
                if (text_to_int64(suffix, &exponent) < 0)
                        return -EINVAL;
                number->exponent += CLAMP(exponent, -1000, 1000);
                *ret_family = QUANTITY_EXPONENT;
        }
        return 0;
}

static int to_nanos(const Decimal *number, __int128 *ret) {
        int64_t shift = number->exponent + 9;
        bool has_remainder = false;
        __int128 nanos = 0;

        for (int64_t i = number->count - 1; i >= MIN(0, -shift); i--) {
                int digit = i >= 0 ? number->digits[i] : 0;

                if (digit > 0 && i + shift > NANOS_EXPONENT_MAX)
                        return -ERANGE;
                if (i + shift >= 0)
                        nanos = 10 * nanos + digit;
                else
                        has_remainder = has_remainder || digit > 0;
        }
        *ret = nanos + has_remainder;
        return *ret > NANOS_MAX ? -ERANGE : 0;
}

int quantity_parse(const char *text, Quantity *ret) {
        const char *whole = text + (text[0] == '+' || text[0] == '-');
        const char *point = whole + strspn(whole, DIGITS);
        const char *suffix = *point == '.' ? point + 1 + strspn(point + 1, DIGITS) : point;
        Decimal number = { .exponent = *point == '.' ? point + 1 - suffix : 0 };
        __int128 nanos, binary_max = INT64_MAX * NANOS_PER_UNIT;
        QuantityFormat family;
        int r;

        if (isempty(text) || suffix - whole > 200)
                return -EINVAL;

        for (const char *p = suffix; p > whole; p--)
                if (p[-1] != '.')
                        number.digits[number.count++] = (uint8_t) (p[-1] - '0');

        r = apply_suffix(suffix, &number, &family);
        if (r < 0)
                return r;

        r = to_nanos(&number, &nanos);
        if (family == QUANTITY_BINARY && (r < 0 || nanos > binary_max))
                nanos = binary_max;
        else if (r < 0)
                return r;

        *ret = (Quantity){ .nanos = text[0] == '-' ? -nanos : nanos, .family = family };
        return 0;
}

Quantity quantity_from_bytes(int64_t bytes) {
        return (Quantity){ .nanos = bytes * NANOS_PER_UNIT, .family = QUANTITY_BINARY };
}

Quantity quantity_from_millis(int64_t millis) {
        return (Quantity){ .nanos = millis * NANOS_PER_MILLI };
}

static __int128 divide_away_from_zero(__int128 value, __int128 divisor) {
        return value / divisor + (value % divisor > 0) - (value % divisor < 0);
}

static int64_t saturate(__int128 value) {
        return (int64_t) CLAMP(value, INT64_MIN, INT64_MAX);
}

int64_t quantity_to_units(Quantity quantity) {
        return saturate(divide_away_from_zero(quantity.nanos, NANOS_PER_UNIT));
}

int64_t quantity_to_millis(Quantity quantity) {
        return saturate(divide_away_from_zero(quantity.nanos, NANOS_PER_MILLI));
}

Quantity quantity_round_to_millis(Quantity quantity) {
        quantity.nanos = divide_away_from_zero(quantity.nanos, NANOS_PER_MILLI) * NANOS_PER_MILLI;
        return quantity;
}

Quantity quantity_add(Quantity a, Quantity b) {
        return (Quantity){ .nanos = a.nanos + b.nanos, .family = a.nanos != 0 ? a.family : b.family };
}

static QuantityText format_parts(bool negative, __int128 mantissa, const char *suffix) {
        char digits[41] = {}, *first = digits + sizeof(digits) - 1;
        QuantityText result;

        do
                *--first = DIGITS[mantissa % 10];
        while ((mantissa /= 10) > 0);

        (void) TEXT_FORMAT(result.text, "%s%s%s", negative ? "-" : "", first, suffix);
        return result;
}

QuantityText quantity_format(Quantity quantity) {
        bool negative = quantity.nanos < 0;
        __int128 mantissa = negative ? -quantity.nanos : quantity.nanos;
        char exponent[16] = "";
        int step = 0;

        if (mantissa == 0)
                return format_parts(false, 0, "");

        if (quantity.family == QUANTITY_BINARY && mantissa % NANOS_PER_UNIT == 0 &&
            mantissa >= 1024 * NANOS_PER_UNIT) {
                for (mantissa /= NANOS_PER_UNIT; mantissa % 1024 == 0 && binary_suffixes[step + 1]; step++)
                        mantissa /= 1024;
                return format_parts(negative, mantissa, binary_suffixes[step]);
        }

        for (; mantissa % 1000 == 0 && decimal_suffixes[step + 1]; step++)
                mantissa /= 1000;
        if (quantity.family != QUANTITY_EXPONENT)
                return format_parts(negative, mantissa, decimal_suffixes[step]);

        if (3 * step != 9)
                (void) TEXT_FORMAT(exponent, "e%i", 3 * step - 9);
        return format_parts(negative, mantissa, exponent);
}

QuantityText bytes_format(int64_t bytes) {
        double value = (double) bytes;
        QuantityText result;
        int step = 0;

        /* Keeps up to four digits, since "1400Mi" is more precise than "1.4Gi". */
        for (; (value >= 9999.5 || value <= -9999.5 || (step < 2 && MAX(value, -value) >= 1024)) &&
               binary_suffixes[step + 1];
             step++)
                value /= 1024;

        bool wants_decimal = step > 0 && MAX(value, -value) < 10 && value != (double) (int64_t) value;
        (void) TEXT_FORMAT(result.text, "%.*f%s", wants_decimal ? 1 : 0, value, binary_suffixes[step]);
        return result;
}

FieldPath quantity_hint(const char *text) {
        size_t length = strspn(text, DIGITS ".,");
        const char *unit = text + length + strspn(text + length, " ");
        FieldPath number = field_path("%.*s", (int) length, text);
        char letter = (char) toupper((unsigned char) unit[0]), *comma = strchr(number.text, ',');
        Quantity unused;

        /* A comma before three digits may be a thousands separator as well as a decimal comma. */
        if (comma && strspn(comma + 1, DIGITS) == 3 && number.text[0] != '0')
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
