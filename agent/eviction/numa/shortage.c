/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/numa/shortage.h"

int64_t numa_meminfo_available(const char *meminfo) {
        return KIB *
               (text_number_after(meminfo, " MemFree:") + text_number_after(meminfo, " Active(file):") +
                text_number_after(meminfo, " Inactive(file):") +
                text_number_after(meminfo, " SReclaimable:"));
}

int64_t numa_stat_unreclaimable(const char *stat, const CpuSet *ids) {
        int64_t bytes = 0;

        for (const char *line = stat; *line; line = strchrnul(line, '\n'), line += *line != '\0') {
                const char *rest = startswith(line, "anon") ?: startswith(line, "shmem");

                for (char *end; rest && (rest = startswith(rest, " N")); rest = end) {
                        long id = strtol(rest, &end, 10);
                        int64_t amount = *end == '=' ? strtoll(end + 1, &end, 10) : 0;

                        bytes += cpuset_has(ids, (int) id) ? amount : 0;
                }
        }
        return bytes;
}

int64_t numa_threshold(const NumaObservation *observed, const EvictionConfig *config) {
        return MIN(thresholds_from_config(&config->signals[SIGNAL_MEMORY], observed->machine_bytes).hard,
                   observed->unused_request_bytes);
}

Decision numa_decision(const NumaObservation *observed, const EvictionConfig *config, usec_t now) {
        return (Decision){
                .observation = {
                        .signal = SIGNAL_MEMORY,
                        .now = now,
                        .capacity = observed->machine_bytes,
                        .tree_limit_bytes = observed->machine_bytes,
                        .by_scope[SCOPE_POD_TREE].available = observed->machine_bytes,
                        .by_scope[SCOPE_NODE].available = observed->available_bytes,
                },
                .rules = { .thresholds.hard = numa_threshold(observed, config), .ranking = config->ranking, .squeeze = SQUEEZE_OFF },
        };
}

bool numa_complete_candidate(Candidate *candidate, int64_t bytes_on_nodes) {
        candidate->retained = MAX(candidate->usage - bytes_on_nodes, 0);
        return bytes_on_nodes > 0 && candidate->usage > candidate->request;
}
