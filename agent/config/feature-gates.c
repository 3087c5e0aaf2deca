/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/feature-gates.h"

static const struct {
        const char *name;
        const char *loss; /* NULL for a feature that keelet has */
} known[GATE_COUNT] = {
        [GATE_GRACEFUL_SHUTDOWN] = { "GracefulNodeShutdown" },
        [GATE_SERVER_CERTIFICATE_ROTATION] = { "RotateKubeletServerCertificate" },
        [GATE_ALL_ALPHA] = { "AllAlpha", "pods would lose what the alpha gates give them" },
        [GATE_MEMORY_QOS] = { "MemoryQoS" },
        [GATE_NODE_SWAP] = { "NodeSwap" },
        [GATE_ENSURE_SECRET_PULLED_IMAGES] = { "KubeletEnsureSecretPulledImages" },
        [GATE_IN_USER_NAMESPACE] = { "KubeletInUserNamespace",
                                     "no pod could start without the host's root" },
};

void parse_feature_gates(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        FeatureGates *gates = target;

        if (!json_is_object(value))
                decoder_error(decoder, "expected a mapping of gates to true or false");
        FOREACH_JSON_MEMBER(name, is_on, value) {
                if (!json_is_boolean(is_on))
                        problem_error(decoder->problems, AT("%s.%s", decoder->path.text, name),
                                      "expected true or false, without quotes");
                for (FeatureGate gate = 0; gate < GATE_COUNT; gate++)
                        if (streq(known[gate].name, name))
                                gates->values[gate] = (OptionalBool){ true, json_is_true(is_on) };
        }
}

void feature_gates_validate(const FeatureGates *gates, Problems *problems) {
        for (FeatureGate gate = 0; gate < GATE_COUNT; gate++)
                if (gates->values[gate].value && known[gate].loss)
                        problem_refusal(
                                problems, AT("featureGates.%s", known[gate].name),
                                "keelet does not have this yet, so %s; turn it off, or keep the kubelet on this node",
                                known[gate].loss);
}
