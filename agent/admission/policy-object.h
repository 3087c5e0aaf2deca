/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The objects that stand in for an API server's. Each is shared by reference, and never changes. */
#pragma once

#include "api/kinds.h"
#include "api/pod/qos.h"
#include "api/pod/spec.h"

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

/* With the defaults filled in that follow from its other values. */
typedef struct LimitItem {
        const char *type; /* "Container", "Pod", or one that is not about pods */
        ResourceList min, max, max_ratio;
        Resources defaults;
} LimitItem;

typedef struct LimitRange {
        ARRAY(LimitItem) items;
} LimitRange;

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

typedef struct ScopeRule {
        QuotaScope scope;
        Requirement requirement; /* without a key */
} ScopeRule;

typedef struct Quota {
        ResourceList hard;
        ARRAY(QuotaScope) scopes;
        ARRAY(ScopeRule) rules;
} Quota;

/* What a key of a quota counts. */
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
        Metadata metadata; /* it has a namespace if its kind has */
        const char *file;  /* NULL if it is from none */
        const char *json;  /* as written, but with no value of a Secret's */

        union {
                RuntimeClass runtime_class;
                PriorityClass priority_class;
                LimitRange limit_range;
                Quota quota;
                NodeSpec node;
        };
        DataObject *data; /* of a ConfigMap or a Secret */
} PolicyObject;

typedef ARRAY(PolicyObject *) PolicyObjectList;

/* For an object of a kind before KIND_POD. NULL if it is not valid. Either way, what there is to say goes to
 * problems, and never includes a Secret's values. file may be NULL. */
PolicyObject *policy_object_decode(const json_t *written, const char *file, Problems *problems);

PolicyObject *policy_object_unref(PolicyObject *object);
DEFINE_CLEANUP(PolicyObject *, policy_object_unref)

/* Takes a reference. */
int policy_object_list_add(PolicyObjectList *list, PolicyObject *object);
void policy_object_list_done(PolicyObjectList *list);

/* With its namespace, and an annotation that names its file. */
json_t *policy_object_to_json(const PolicyObject *object);

/* The two that always exist. */
extern const PolicyObject built_in_priority_classes[2];
