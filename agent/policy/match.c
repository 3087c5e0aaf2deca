/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "policy/match.h"

#include "base/text.h"

static bool is_listed(const StringList *list, const char *value) {
        FOREACH_ITEM(item, *list)
                if (streq(*item, value))
                        return true;
        return false;
}

static bool is_less(const char *a, const char *b) {
        int64_t x, y;

        return a && b && text_to_int64(a, &x) >= 0 && text_to_int64(b, &y) >= 0 && x < y;
}

/* The requirement is valid. The value is NULL if the node has none. */
static bool requirement_holds(const Requirement *requirement, const char *value) {
        switch (requirement->operator_) {
        case SELECT_IN:
                return is_listed(&requirement->values, value);
        case SELECT_NOT_IN:
                return !is_listed(&requirement->values, value);
        case SELECT_EXISTS:
                return value;
        case SELECT_DOES_NOT_EXIST:
                return !value;
        case SELECT_GREATER:
                return is_less(requirement->values.items[0], value);
        case SELECT_LESS:
                return is_less(value, requirement->values.items[0]);
        case SELECT_UNSET:
                break;
        }
        return false;
}

static bool term_holds(const SelectorTerm *term, const char *node_name, const StringMap *node_labels) {
        if (term->labels.count + term->fields.count == 0 || !selector_term_is_valid(term))
                return false;

        FOREACH_ITEM(requirement, term->labels)
                if (!requirement_holds(requirement, string_map_get(node_labels, requirement->key)))
                        return false;
        FOREACH_ITEM(requirement, term->fields)
                if (!requirement_holds(requirement, node_name))
                        return false;
        return true;
}

bool placement_selects(const Placement *placement, const char *node_name, const StringMap *node_labels) {
        FOREACH_ITEM(wanted, placement->node_selector)
                if (!streq(string_map_get(node_labels, wanted->key), wanted->value))
                        return false;

        if (!placement->required_terms.items)
                return true;
        FOREACH_ITEM(term, placement->required_terms)
                if (term_holds(term, node_name, node_labels))
                        return true;
        return false;
}

static bool toleration_covers(const Toleration *toleration, const Taint *taint) {
        const Taint *pattern = &toleration->taint;

        return (pattern->effect == EFFECT_ANY || pattern->effect == taint->effect) &&
               (!pattern->key || streq(pattern->key, taint->key)) &&
               (toleration->operator_ == TOLERATE_EXISTS ||
                streq(strempty(pattern->value), strempty(taint->value)));
}

bool placement_tolerates(const Placement *placement, const Taint *taint) {
        FOREACH_ITEM(toleration, placement->tolerations)
                if (toleration_covers(toleration, taint))
                        return true;
        return false;
}
