/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A quantity's canonical form has its value. */
#include "api/quantity.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_free_ char *text = fuzz_text(data, size);
        Quantity quantity, again;

        if (quantity_parse(text, &quantity) < 0)
                return 0;
        require(quantity_parse(quantity_format(quantity).text, &again) >= 0 &&
                again.nanos == quantity.nanos);
        require(quantity_parse(quantity_format(quantity_round_to_millis(quantity)).text, &again) >= 0);
        require(quantity.nanos <= 0 || quantity_to_millis(quantity) >= quantity_to_units(quantity));
        (void) quantity_format(quantity_add(quantity, quantity_round_to_millis(quantity)));
        (void) bytes_format(quantity_to_units(quantity));
        return 0;
}
