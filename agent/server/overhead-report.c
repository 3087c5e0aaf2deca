/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "server/overhead-report.h"

#include "metrics/overhead.h"
#include "server/reports.h"

/* The pods of one class that were admitted with the same overhead. */
typedef struct Audit {
        const PodSpec *spec; /* the one with the most memory overhead */
        Overhead declared, most;
        int64_t total_memory_bytes, n_measured, n_hidden;
} Audit;
typedef ARRAY(Audit) Audits;

static Audit *find_audit(Audits *audits, const PodSpec *spec) {
        const Overhead declared = {
                .memory_bytes = quantity_to_units(resource_get(&spec->overhead, RESOURCE_MEMORY)),
                .cpu_millis = quantity_to_millis(resource_get(&spec->overhead, RESOURCE_CPU)),
        };
        Audit *added;

        FOREACH_ITEM(audit, *audits)
                if (streq(audit->spec->runtime_class_name, spec->runtime_class_name) &&
                    audit->declared.memory_bytes == declared.memory_bytes &&
                    audit->declared.cpu_millis == declared.cpu_millis)
                        return audit;

        added = ARRAY_APPEND(*audits);
        if (added)
                *added = (Audit){ .spec = spec, .declared = declared };
        return added;
}

static int add_pod(Audits *audits, const PodView *pod) {
        Overhead measured = {};
        int r = pod_measure_overhead(pod, &measured);
        Audit *audit;

        if (r == -ENODATA)
                return 0;
        audit = find_audit(audits, pod->record->spec);
        if (!audit)
                return -ENOMEM;

        if (measured.memory_bytes > audit->most.memory_bytes)
                audit->spec = pod->record->spec;
        audit->most.memory_bytes = MAX(audit->most.memory_bytes, measured.memory_bytes);
        audit->most.cpu_millis = MAX(audit->most.cpu_millis, measured.cpu_millis);
        audit->total_memory_bytes += measured.memory_bytes;
        audit->n_measured += r >= 0;
        audit->n_hidden += r < 0;
        return 0;
}

static json_t *warnings(const Audit *audit) {
        const char *class = audit->spec->runtime_class_name;
        json_t *list = json_array();

        if (class && overhead_lacks_memory(audit->declared, audit->most))
                json_append(
                        &list,
                        json_sprintf(
                                "RuntimeClass %s declares %s of memory, but pod %s/%s takes %s beyond its containers; raise overhead.podFixed.memory",
                                class, bytes_format(audit->declared.memory_bytes).text,
                                audit->spec->metadata.namespace, audit->spec->metadata.name,
                                bytes_format(audit->most.memory_bytes).text));
        if (class && overhead_lacks_cpu(audit->declared, audit->most))
                json_append(
                        &list,
                        json_sprintf(
                                "RuntimeClass %s declares %jdm of CPU, but a pod has taken %jdm beyond its containers; raise overhead.podFixed.cpu",
                                class, (intmax_t) audit->declared.cpu_millis,
                                (intmax_t) audit->most.cpu_millis));
        return list;
}

static json_t *audit_json(const Audit *audit) {
        bool is_measured = audit->n_measured > 0;

        return json_build((JsonMembers){
                { "runtimeClassName", json_text(audit->spec->runtime_class_name) },
                { "pods", json_integer(audit->n_measured + audit->n_hidden) },
                { "unmeasuredPods", json_integer(audit->n_hidden) },
                { "declared", report_amounts(audit->declared.cpu_millis, audit->declared.memory_bytes) },
                { "most",
                  is_measured ? report_amounts(audit->most.cpu_millis, audit->most.memory_bytes) : NULL },
                { "meanMemoryBytes",
                  is_measured ? json_integer(audit->total_memory_bytes / audit->n_measured) : NULL },
                { "warnings", warnings(audit) },
        });
}

json_t *report_overhead(const ServerContext *server) {
        json_t *items = json_array();
        Audits audits = {};

        FOREACH_POD_VIEW(pod, server->view->pods)
                if (add_pod(&audits, pod) < 0)
                        json_decref(TAKE_PTR(items));
        FOREACH_ITEM(audit, audits)
                json_append(&items, audit_json(audit));
        free(audits.items);
        return json_pack("{s:o}", "items", items);
}
