/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kubelet's feature gates that matter to keelet. Any other gate is ignored: it is another component's,
 * or it admits a field of a pod, which keelet honours or refuses by name whatever the gate says. */
#pragma once

#include "api/schema.h"

typedef enum FeatureGate {
        /* Turning one of these off turns its settings off. */
        GATE_GRACEFUL_SHUTDOWN,
        GATE_SERVER_CERTIFICATE_ROTATION,
        GATE_NODE_SWAP,
        GATE_ENSURE_SECRET_PULLED_IMAGES,
        /* This one is off by default. */
        GATE_MEMORY_QOS,
        /* Turning one of these on is refused. */
        GATE_ALL_ALPHA,
        GATE_IN_USER_NAMESPACE,
        GATE_COUNT,
} FeatureGate;

typedef struct FeatureGates {
        OptionalBool values[GATE_COUNT];
} FeatureGates;

/* Into a FeatureGates. Gates that the value does not name stay as they are. */
FieldParser parse_feature_gates;

/* Reports each gate that is on and that keelet lacks. */
void feature_gates_validate(const FeatureGates *gates, Problems *problems);

static inline bool feature_gate_is_off(const FeatureGates *gates, FeatureGate gate) {
        return gates->values[gate].set && !gates->values[gate].value;
}
