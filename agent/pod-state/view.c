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
