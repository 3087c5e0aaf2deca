/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What ties a pod to some nodes: selectors, required affinity, and tolerations of taints. */
#pragma once

#include "api/schema.h"
#include "base/error.h"

typedef enum TaintEffect {
        EFFECT_ANY, /* for tolerations only */
        EFFECT_NO_SCHEDULE,
        EFFECT_PREFER_NO_SCHEDULE,
        EFFECT_NO_EXECUTE,
} TaintEffect;
extern const char *const taint_effect_names[];

typedef struct Taint {
        const char *key, *value;
        TaintEffect effect;
} Taint;
typedef ARRAY(Taint) TaintList;
extern const Taint taint_unschedulable; /* of a cordoned node */

typedef enum TolerationOperator {
        TOLERATE_UNSET, /* the same as Equal */
        TOLERATE_EQUAL,
        TOLERATE_EXISTS,
        TOLERATE_LESS, /* Lt and Gt are accepted only from an API server */
        TOLERATE_GREATER,
} TolerationOperator;

typedef struct Toleration {
        Taint taint;
        TolerationOperator operator_;
        OptionalInt seconds; /* enforced by the control plane, not by the node */
} Toleration;
typedef ARRAY(Toleration) TolerationList;

typedef enum SelectorOperator {
        SELECT_UNSET,
        SELECT_IN,
        SELECT_NOT_IN,
        SELECT_EXISTS,
        SELECT_DOES_NOT_EXIST,
        SELECT_GREATER,
        SELECT_LESS,
} SelectorOperator;

typedef struct Requirement {
        const char *key;
        SelectorOperator operator_;
        StringList values;
} Requirement;

typedef struct SelectorTerm {
        ARRAY(Requirement) labels, fields;
} SelectorTerm;

typedef struct Placement {
        StringMap node_selector;
        ARRAY(SelectorTerm) required_terms; /* any one must match, unless "items" is NULL */
        TolerationList tolerations;
} Placement;

/* affinity_fields decodes into a Placement, and the others into a Toleration and a Taint. */
extern const Field affinity_fields[], toleration_fields[], taint_fields[];
extern const Field requirement_fields[];
FieldParser parse_node_selector; /* the required terms of a Placement */

/* Warns of the fields in a static pod's spec that only a cluster's scheduler enforces. */
void placement_warn_of_scheduler_rules(const json_t *spec, Problems *problems);

/* Applies the API server's rules to a manifest. "owner" is the enclosing object's path, such as "spec". */
void placement_validate(const Placement *placement, const char *owner, Problems *problems);
void taint_validate(const Taint *taint, const char *path, Problems *problems);

bool tolerations_equal(const Toleration *a, const Toleration *b);

/* Writes the selector and the tolerations into a pod's spec, unless they are empty. */
int placement_fill_json(json_t *body, const Placement *placement);
json_t *taint_to_json(const Taint *taint);

/* Whether each of its requirements passes placement_validate(). */
bool selector_term_is_valid(const SelectorTerm *term);

/* "KEY=VALUE:EFFECT,KEY:EFFECT", as for --register-with-taints. */
int taints_parse(Arena *arena, const char *text, TaintList *ret, Error *error);

/* Checks a label of --node-labels. Refuses those under kubernetes.io and k8s.io that an API server does not
 * let a node give itself. */
int node_label_check(const StringPair *label, Error *error);
