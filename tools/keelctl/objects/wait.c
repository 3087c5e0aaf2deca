/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl wait */
#include "keelctl/objects/lookup.h"

#define DEFAULT_TIMEOUT_USEC (30 * USEC_PER_SEC)

typedef struct WaitCondition {
        enum {
                UNTIL_CREATED,
                UNTIL_DELETED,
                UNTIL_CONDITION,
                UNTIL_VALUE,
        } until;
        FieldPath subject; /* the condition's type, or the path without its braces */
        const char *value; /* NULL if any value at the path will do */
} WaitCondition;

static bool parse_condition(const char *text, WaitCondition *ret) {
        const char *type = startswith(text, "condition="), *path = startswith(text, "jsonpath={.");
        const char *end = type ? strchrnul(type, '=') : path ? strchr(path, '}') : NULL;

        if (type)
                *ret = (WaitCondition){ UNTIL_CONDITION, field_path("%.*s", (int) (end - type), type),
                                        *end ? end + 1 : "True" };
        else if (end && (isempty(end + 1) || end[1] == '=') &&
                 strcspn(path, "?*@\\") >= (size_t) (end - path))
                *ret = (WaitCondition){ UNTIL_VALUE, field_path("%.*s", (int) (end - path), path),
                                        startswith(end + 1, "=") };
        else {
                *ret = (WaitCondition){ streq(text, "delete") ? UNTIL_DELETED : UNTIL_CREATED };
                return TEXT_IN(text, "create", "delete");
        }
        return !isempty(ret->subject.text);
}

/* The path has keys and indexes, as in "status.containerStatuses[0].ready". */
static const json_t *follow_path(const json_t *json, FieldPath path) {
        char *rest = NULL;

        for (char *part = strtok_r(path.text, ".[]", &rest); part; part = strtok_r(NULL, ".[]", &rest)) {
                int64_t index;

                json = json_is_array(json) && text_to_int64(part, &index) >= 0
                               ? json_array_get(json, (size_t) index)
                               : json_object_get(json, part);
        }
        return json;
}

static bool is_met(const WaitCondition *condition, const json_t *object) {
        const json_t *value = follow_path(object, condition->subject);
        _cleanup_free_ char *text = json_is_string(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY);

        if (condition->until == UNTIL_CONDITION)
                return object &&
                       strcasecmp(text_at(object_condition(object, condition->subject.text), "status"),
                                  condition->value) == 0;
        if (condition->until == UNTIL_VALUE)
                return value &&
                       (!condition->value || streq(text ?: json_string_value(value), condition->value));
        return !object == (condition->until == UNTIL_DELETED);
}

static int wait_for_one(const Arguments *arguments, const WaitCondition *condition, const ObjectName *name,
                        usec_t since) {
        const FieldPath label = object_label(name->kind, name->name);
        FieldPath uid = {};

        for (bool is_first = true;; is_first = false) {
                _cleanup_json_ json_t *list = client_list(arguments, name->kind, NULL);
                const json_t *object = list_find(list, name);

                if (!list)
                        return EXIT_FAILURE;
                if (is_first && !object && condition->until >= UNTIL_CONDITION)
                        return complain(EXIT_FAILURE, "%s not found; first wait with --for=create",
                                        label.text);
                if (is_first)
                        uid = field_path("%s", text_at(object, "metadata.uid"));

                /* A StatefulSet's pod comes back under its name. */
                if (is_met(condition, object) || (condition->until == UNTIL_DELETED &&
                                                  !streq(uid.text, text_at(object, "metadata.uid")))) {
                        say("%s condition met", label.text);
                        return EXIT_SUCCESS;
                }
                if (!client_keep_waiting(arguments, since))
                        return complain(EXIT_FAILURE, "timed out waiting for %s; see: keelctl describe %s",
                                        label.text, label.text);
        }
}

static int wait_for_selected(const Arguments *arguments, const WaitCondition *condition, usec_t since) {
        size_t count = 0;

        do {
                _cleanup_json_ json_t *list = client_list(arguments, arguments->kind, arguments->selector);

                if (!list)
                        return EXIT_FAILURE;
                FOREACH_JSON(item, at(list, "items")) {
                        const ObjectName name = object_name_of(item);

                        /* A pod that is being deleted will meet no other condition. */
                        if (!TEXT_IN(name.namespace, arguments->namespace ?: "default", "") ||
                            (at(item, "metadata.deletionTimestamp") && condition->until != UNTIL_DELETED))
                                continue;
                        if (wait_for_one(arguments, condition, &name, since) != EXIT_SUCCESS)
                                return EXIT_FAILURE;
                        count++;
                }
        } while (count == 0 && condition->until == UNTIL_CREATED && client_keep_waiting(arguments, since));

        return count > 0 || condition->until == UNTIL_DELETED
                       ? EXIT_SUCCESS
                       : complain(EXIT_FAILURE, "no %s match", kind_names[arguments->kind].plural);
}

int command_wait(const Arguments *given) {
        usec_t since = clock_monotonic();
        Arguments arguments = *given;
        WaitCondition condition;

        if (!parse_condition(strempty(arguments.condition), &condition))
                return complain(
                        EXIT_MISUSE,
                        "--for takes condition=NAME[=STATUS], jsonpath={.KEY.KEY[INDEX]}[=VALUE], create or delete");
        if ((arguments.operands.count > 0) == (arguments.selector != NULL))
                return complain(EXIT_MISUSE,
                                "usage: keelctl wait --for WHAT KIND NAME..., or KIND -l SELECTOR");

        arguments.timeout = arguments.timeout ?: DEFAULT_TIMEOUT_USEC;
        if (arguments.selector)
                return wait_for_selected(&arguments, &condition, since);

        FOREACH_ITEM(operand, arguments.operands) {
                ObjectName name;

                if (!object_name_parse(&arguments, *operand, arguments.kind, &name))
                        return EXIT_MISUSE;
                if (wait_for_one(&arguments, &condition, &name, since) != EXIT_SUCCESS)
                        return EXIT_FAILURE;
        }
        return EXIT_SUCCESS;
}
