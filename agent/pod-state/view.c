/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod-state/view.h"

IpPair pod_ips(const PodState *pod, const Node *node) {
        IpPair host = node_ips(node);

        if (pod->spec->host_network)
                return host;
        if (pod->ips[1] && ip_is_v6(pod->ips[1]) == ip_is_v6(strempty(host.primary)))
                return (IpPair){ pod->ips[1], pod->ips[0] };
        return (IpPair){ pod->ips[0], pod->ips[1] };
}

uint32_t pods_hash_containers(const PodList *pods) {
        uint32_t hash = FNV1A_START;

        FOREACH_POD_VIEW(pod, pods) {
                if (pod->state->cgroup == SETUP_ABSENT || !pod_is_visible(pod->state))
                        continue;
                hash = text_fnv1a(hash, pod->record->spec->metadata.uid);
                hash = text_fnv1a(hash, strempty(pod->state->sandbox.id));
                FOREACH_ITEM(container, pod->state->containers)
                        if (container->current.state == RUN_RUNNING)
                                hash = text_fnv1a(hash, strempty(container->current.id));
        }
        return hash;
}
