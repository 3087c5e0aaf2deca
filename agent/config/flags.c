/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/flags.h"

#include "config/settings.h"

static json_t *integer(const char *text) {
        char *end;
        long long number = strtoll(text, &end, /* base= */ 0);

        return end > text && *end == '\0' ? json_integer(number) : NULL;
}

static json_t *taints(const char *text, Error *error) {
        _cleanup_(arena_done) Arena arena = {};
        TaintList parsed;
        json_t *list;

        if (taints_parse(&arena, text, &parsed, error) < 0)
                return NULL;
        list = json_array();
        FOREACH_ITEM(taint, parsed)
                json_append(&list, taint_to_json(taint));
        return list;
}

/* Adds one of the comma-separated items to a list or a map. The item is cut up. */
static bool add_item(const Setting *setting, char *item, json_t *value) {
        const char *key, *text;

        if (setting->type == FLAG_LIST)
                return json_array_append_new(value, json_text(item)) >= 0;

        key = text_trim(strsep(&item, setting->type == FLAG_THRESHOLDS ? "<"
                                      : setting->type == FLAG_HEADERS  ? ":"
                                                                       : "="));
        /* Only a label may lack its value. */
        if (!item && !streq(setting->flag, "node-labels"))
                return false;
        text = item ? text_trim(item) : "";

        if (setting->type == FLAG_HEADERS)
                return json_array_append_new(json_ensure_array(value, key), json_text(text)) >= 0;
        return json_object_set_new(value, key,
                                   setting->type == FLAG_BOOL_MAP ? json_boolean_from_text(text)
                                                                  : json_text(text)) >= 0;
}

static json_t *items(const Setting *setting, const char *text, const json_t *earlier) {
        _cleanup_json_ json_t *value = json_deep_copy(earlier)
                                               ?: setting->type == FLAG_LIST ? json_array()
                                                                             : json_object();
        _cleanup_free_ char *copy = strdup(text);

        for (char *rest = copy, *item; (item = strsep(&rest, ","));)
                if (!isempty(item) && !add_item(setting, item, value))
                        return NULL;
        return copy ? TAKE_PTR(value) : NULL;
}

/* Adds the reservations of a text such as "0:memory=1Gi,hugepages-2Mi=2Mi;1:memory=2Gi". */
static json_t *numa_reservations(const char *text, const json_t *earlier) {
        json_t *list = json_deep_copy(earlier) ?: json_array();
        _cleanup_free_ char *copy = strdup(text);

        for (char *rest = copy, *limits; !isempty(limits = strsep(&rest, ";"));) {
                const char *node = strsep(&limits, ":");

                json_append(&list, limits ? json_pack("{s:o, s:o}", "numaNode", integer(node), "limits",
                                                      items(&(Setting){ .type = FLAG_MAP }, limits, NULL))
                                          : NULL);
        }
        return list;
}

/* NULL, with advice in the error, if the text does not fit the flag's type. */
static json_t *value_of(const Setting *setting, const char *text, const json_t *earlier, Error *error) {
        error_format(error, 0, "its value is not valid; write %s", flag_type_forms[setting->type]);

        switch (setting->type) {
        case FLAG_TEXT:
                return json_string_nocheck(text); /* a path need not be UTF-8 */
        case FLAG_BOOL:
                return streq(setting->flag, "version") && streq(text, "raw") ? json_true()
                                                                             : json_boolean_from_text(text);
        case FLAG_INTEGER:
                return integer(text);
        case FLAG_TAINTS:
                return taints(text, error);
        case FLAG_NUMA_RESERVATIONS:
                return numa_reservations(text, earlier);
        default:
                return items(setting, text, earlier);
        }
}

/* Splits "--NAME=VALUE", "--NAME", "-v=VALUE" or "-vVALUE". Returns the value, or NULL if there is none. */
static const char *split(const char *argument, FieldPath *ret_name) {
        const char *name = argument + 1 + (argument[1] == '-'), *end = strchrnul(name, '=');

        if (argument[1] == 'v' && strchr("=" DIGITS, argument[2]))
                end = name + 1;
        *ret_name =
                streq(argument, "-h") ? field_path("help") : field_path("%.*s", (int) (end - name), name);
        for (char *c = ret_name->text; (c = strchr(c, '_'));)
                *c = '-';
        return *end == '\0' ? NULL : end + (*end == '=');
}

static void report_unknown(const char *name, Problems *problems) {
        const char *nearest = NULL;
        size_t best = 3;

        FOREACH_ITEM(setting, all_settings)
                if (setting->flag && strlen(name) > 3 && text_distance(name, setting->flag) < best) {
                        best = text_distance(name, setting->flag);
                        nearest = setting->flag;
                }
        /* What follows a blank may be a value, from a unit's ${VARIABLE} that was not split into words. */
        problem_error(problems, AT("--%.*s", (int) strspn(name, ALPHANUMERICS "-"), name),
                      "unknown flag; %s",
                      nearest ? AT("did you mean --%s?", nearest) : "remove it, or see keelet --help");
}

void flags_parse(json_t *flags, char *const *arguments, size_t count, Problems *problems) {
        for (size_t i = 0; i < count; i++) {
                const char *next = i + 1 < count ? arguments[i + 1] : NULL, *text;
                const Setting *setting;
                FieldPath name;
                Error error;

                /* A unit's ${VARIABLE} that is not set gives an empty argument. */
                if (isempty(arguments[i]) || streq(arguments[i], "--"))
                        continue;
                if (arguments[i][0] != '-') {
                        problem_error(problems, "", "argument %zu is not a flag; write --FLAG=VALUE", i + 1);
                        continue;
                }

                text = split(arguments[i], &name);
                setting = setting_for_flag(name.text);
                if (!setting) {
                        report_unknown(name.text, problems);
                        i += !text && next && next[0] != '-';
                        continue;
                }

                if (!text && setting->type == FLAG_BOOL)
                        text = "true";
                else if (!text) {
                        text = next;
                        i++;
                }
                if (!text)
                        problem_error(problems, AT("--%s", name.text), "needs a value; add =%s",
                                      flag_type_forms[setting->type]);
                else if (json_object_set_new(
                                 flags, name.text,
                                 value_of(setting, text, json_object_get(flags, name.text), &error)) < 0)
                        problem_error(problems, AT("--%s", name.text), "%s", error.message);
        }
}
