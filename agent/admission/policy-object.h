/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The objects other than Pods that a node reads from files where a cluster has them in its API server:
 * classes, LimitRanges, ResourceQuotas, ConfigMaps, Secrets and Nodes, and also Services, claims and
 * workloads. Each is reference-counted, and never changes. */
#pragma once

#include "api/kinds.h"
#include "api/pod/qos.h"
#include "api/pod/spec.h"
#include "api/workload/spec.h"

typedef struct RuntimeClass {
        const char *handler;
        ResourceList overhead;
        bool has_overhead, has_scheduling;
        Placement scheduling;
} RuntimeClass;

typedef struct PriorityClass {
        int64_t value;
        bool global_default;
        PreemptionPolicy preemption_policy;
} PriorityClass;

/* One entry of a LimitRange's spec.limits, with the defaults filled in that follow from its other values. */
typedef struct LimitRangeItem {
        const char *type; /* "Container", "Pod", or one that is not about pods */
        ResourceList min, max, max_ratio;
        Resources defaults;
} LimitRangeItem;
typedef ARRAY(LimitRangeItem) LimitRange;

typedef enum QuotaScope {
        QUOTA_SCOPE_UNSET,
        QUOTA_SCOPE_TERMINATING,
        QUOTA_SCOPE_NOT_TERMINATING,
        QUOTA_SCOPE_BEST_EFFORT,
        QUOTA_SCOPE_NOT_BEST_EFFORT,
        QUOTA_SCOPE_PRIORITY_CLASS,
        QUOTA_SCOPE_POD_AFFINITY, /* these two match no pod here */
        QUOTA_SCOPE_VOLUME_CLASS,
} QuotaScope;

/* One of a scopeSelector's matchExpressions. */
typedef struct ScopeRule {
        QuotaScope scope;
        Requirement requirement; /* without a key */
} ScopeRule;

typedef struct Quota {
        ResourceList hard;
        ARRAY(QuotaScope) scopes;
        ARRAY(ScopeRule) rules;
} Quota;

/* What a key of a ResourceQuota's spec.hard counts. */
typedef struct QuotaKey {
        enum {
                COUNTS_NOTHING,
                COUNTS_ACTIVE_PODS,
                COUNTS_ALL_PODS,
                COUNTS_RESOURCE
        } counts;
        Bound bound;
        const char *resource; /* points into the key */
} QuotaKey;
QuotaKey quota_key_parse(const char *key);

typedef struct NodeSpec {
        TaintList taints;
        bool unschedulable;
} NodeSpec;

typedef struct PolicyObject {
        unsigned n_ref;
        Arena arena;
        Kind kind;
        Metadata metadata; /* with a namespace only if the kind is namespaced */
        const char *file;  /* NULL if the object is from no file */
        const char *json;  /* as written, but without a Secret's values */

        union {
                RuntimeClass runtime_class;
                PriorityClass priority_class;
                LimitRange limit_range;
                Quota quota;
                NodeSpec node;
                const char *secret_type;
                ServiceSpec service;
                ClaimSpec claim;
                WorkloadSpec workload;
        };
        DataObject *data; /* of a ConfigMap or a Secret */
} PolicyObject;

typedef ARRAY(PolicyObject *) PolicyObjectList;

/* Decodes and validates an object of a kind before KIND_POD, or gives NULL if it is not valid. Errors and
 * warnings go to problems, and never quote a Secret's values. file may be NULL. */
PolicyObject *policy_object_decode(const json_t *written, const char *file, Problems *problems);

PolicyObject *policy_object_ref(PolicyObject *object);
PolicyObject *policy_object_unref(PolicyObject *object);
DEFINE_CLEANUP(PolicyObject *, policy_object_unref)

/* Takes a reference. */
int policy_object_list_add(PolicyObjectList *list, PolicyObject *object);
void policy_object_list_done(PolicyObjectList *list);

/* The object with its namespace, and with an annotation that names its file. */
json_t *policy_object_to_json(const PolicyObject *object);

/* system-cluster-critical and system-node-critical, which always exist. */
extern const PolicyObject built_in_priority_classes[2];
