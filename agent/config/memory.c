/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/memory.h"

const char *const memory_reservation_policy_names[] = { "", "None", "TieredReservation", NULL };
const char *const swap_behavior_names[] = { "NoSwap", "LimitedSwap", NULL };

void parse_throttling_factor(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        double factor = json_number_value(value);

        if (factor > 0 && factor <= 1)
                *(double *) target = factor;
        else
                decoder_error(decoder,
                              "expected a number above 0 and at most 1, such as 0.9, without quotes");
}

void memory_config_validate(const MemoryConfig *config, Problems *problems) {
        if (config->reservation_policy == RESERVATION_TIERED && !config->has_qos)
                problem_error(
                        problems, "memoryReservationPolicy",
                        "TieredReservation needs the MemoryQoS feature gate; turn that on, or remove this");
}
