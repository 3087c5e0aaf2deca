/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The part of the configuration that protects pods' memory from reclaim, throttles it, and gives
 * them swap. */
#pragma once

#include "api/schema.h"

/* memoryReservationPolicy, which counts only with the MemoryQoS feature gate. */
typedef enum MemoryReservationPolicy {
        RESERVATION_UNSET, /* memory.min for every request, as in Kubernetes 1.34, which lacks the setting */
        RESERVATION_NONE,
        RESERVATION_TIERED, /* memory.min for Guaranteed pods, and memory.low for Burstable ones */
} MemoryReservationPolicy;
extern const char *const memory_reservation_policy_names[];

/* NoSwap and LimitedSwap. */
extern const char *const swap_behavior_names[];

/* Holds no pointer, so it may be copied and kept. */
typedef struct MemoryConfig {
        bool protects_requests; /* keelet.protectRequests */

        bool has_qos; /* the MemoryQoS feature gate */
        MemoryReservationPolicy reservation_policy;
        double throttling_factor;

        bool has_limited_swap;
        bool fails_on_swap;
} MemoryConfig;

FieldParser parse_throttling_factor; /* double */

void memory_config_validate(const MemoryConfig *config, Problems *problems);
