/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/match.h"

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

bool requirement_holds(const Requirement *requirement, const char *value) {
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

bool selector_matches(const SelectorTerm *selector, const json_t *object) {
        const json_t *labels = json_object_get(json_object_get(object, "metadata"), "labels");

        FOREACH_ITEM(requirement, selector->labels)
                if (!requirement_holds(requirement, json_get_string(labels, requirement->key)))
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

static bool tolerates_taint(const Toleration *toleration, const Taint *taint) {
        const Taint *pattern = &toleration->taint;

        if ((pattern->effect != EFFECT_ANY && pattern->effect != taint->effect) ||
            (pattern->key && !streq(pattern->key, taint->key)))
                return false;
        if (toleration->operator_ == TOLERATE_LESS)
                return is_less(taint->value, pattern->value);
        if (toleration->operator_ == TOLERATE_GREATER)
                return is_less(pattern->value, taint->value);
        return toleration->operator_ == TOLERATE_EXISTS ||
               streq(strempty(pattern->value), strempty(taint->value));
}

bool placement_tolerates(const Placement *placement, const Taint *taint) {
        FOREACH_ITEM(toleration, placement->tolerations)
                if (tolerates_taint(toleration, taint))
                        return true;
        return false;
}

static bool toleration_includes(const Toleration *wide, const Toleration *narrow) {
        if (tolerations_equal(wide, narrow))
                return true;
        if (!streq(wide->taint.key, narrow->taint.key) &&
            (wide->taint.key || wide->operator_ != TOLERATE_EXISTS))
                return false;
        if (wide->taint.effect != EFFECT_ANY && wide->taint.effect != narrow->taint.effect)
                return false;
        if (wide->seconds.set && (!narrow->seconds.set || narrow->seconds.value > wide->seconds.value))
                return false;
        return wide->operator_ == TOLERATE_EXISTS ||
               (narrow->operator_ == TOLERATE_EQUAL && streq(wide->taint.value, narrow->taint.value));
}

/* Of two that are equal, the first stays. */
static bool is_redundant(const TolerationList *kept, const Toleration *toleration, const Toleration *end) {
        FOREACH_ITEM(earlier, *kept)
                if (toleration_includes(earlier, toleration))
                        return true;
        for (const Toleration *later = toleration + 1; later < end; later++)
                if (!tolerations_equal(later, toleration) && toleration_includes(later, toleration))
                        return true;
        return false;
}

void tolerations_merge(Arena *arena, TolerationList *list, const TolerationList *added) {
        TolerationList all = { .items = arena_new(arena, Toleration, list->count + added->count) },
                       kept = all;

        if (!all.items)
                return;
        FOREACH_ITEM(own, *list)
                all.items[all.count++] = *own;
        FOREACH_ITEM(other, *added) {
                Toleration *copy = &all.items[all.count++];

                *copy = *other;
                copy->taint.key = arena_strdup(arena, other->taint.key);
                copy->taint.value = arena_strdup(arena, other->taint.value);
        }

        FOREACH_ITEM(toleration, all)
                if (!is_redundant(&kept, toleration, all.items + all.count))
                        kept.items[kept.count++] = *toleration;
        *list = kept;
}
