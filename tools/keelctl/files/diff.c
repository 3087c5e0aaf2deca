/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl diff */
#include "controller/sync.h"
#include "keelctl/files/plan.h"
#include "keelctl/objects/lookup.h"

/* As with kubectl and diff(1). */
#define EXIT_DIFFERENT 1
#define EXIT_TROUBLE 2

/* What a change does to the pods that run now. Both are arrays of names. */
typedef struct Effects {
        json_t *restarted, *stopped;
        long long n_surplus; /* the replicas that go, beyond those. The controller picks them */
} Effects;

static void effects_done(Effects *effects) {
        json_decref(effects->restarted);
        json_decref(effects->stopped);
}

static void print_value(char sign, const char *path, const json_t *value, bool is_secret) {
        _cleanup_free_ char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));

        if (value)
                say("  %c %s: %s", sign, path, is_secret ? "(hidden)" : strempty(text));
}

static void print_differences(const char *path, const json_t *before, const json_t *after, bool is_secret) {
        if (json_equal(before, after))
                return;

        if (json_is_object(before) && json_is_object(after)) {
                _cleanup_json_ json_t *both = json_copy((json_t *) before);

                (void) json_object_update(both, (json_t *) after);
                FOREACH_JSON_MEMBER(key, value, both)
                        print_differences(AT("%s%s%s", path, isempty(path) ? "" : ".", key),
                                          json_object_get(before, key), json_object_get(after, key),
                                          is_secret);
        } else if (json_is_array(before) && json_is_array(after))
                for (size_t i = 0; i < MAX(json_array_size(before), json_array_size(after)); i++)
                        print_differences(AT("%s[%zu]", path, i), json_array_get(before, i),
                                          json_array_get(after, i), is_secret);
        else {
                print_value('-', path, before, is_secret);
                print_value('+', path, after, is_secret);
        }
}

static long long ordinal_of(const json_t *pod) {
        return strtoll(strempty(json_get_string(at(pod, "metadata.labels"), LABEL_POD_INDEX)), NULL, 10);
}

/* Whether the controller replaces the pod to give it this template. */
static bool is_replaced(const json_t *pod, const Item *item, const NameSuffix *hash) {
        const json_t *labels = at(pod, "metadata.labels");
        const char *own = json_get_string(labels, "pod-template-hash")
                                  ?: json_get_string(labels, "controller-revision-hash");

        if (item->kind == KIND_REPLICA_SET || item->kind == KIND_CRON_JOB ||
            json_is_true(at(item->json, "spec.paused")) ||
            streq(text_at(item->json, "spec.updateStrategy.type"), "OnDelete"))
                return false;
        if (item->kind == KIND_STATEFUL_SET &&
            ordinal_of(pod) - number_at(item->json, "spec.ordinals.start") <
                    number_at(item->json, "spec.updateStrategy.rollingUpdate.partition"))
                return false;
        return !endswith(strempty(own), hash->text);
}

static void find_workload_effects(const Change *change, const json_t *pods, Effects *effects) {
        const Item *item = change->item;
        const NameSuffix hash = template_hash(workload_template(item->kind, item->json));
        long long replicas = json_is_number(at(item->json, "spec.replicas"))
                                     ? (long long) json_number_value(at(item->json, "spec.replicas"))
                                     : 1;
        long long first = number_at(item->json, "spec.ordinals.start"), count = 0;
        bool has_new_template =
                change->present &&
                (change->undoes_rollback || json_is_true(at(change->present->json, "spec.paused")) ||
                 !streq(hash.text,
                        template_hash(workload_template(item->kind, change->present->json)).text));

        FOREACH_JSON(pod, pods) {
                if (at(pod, "metadata.deletionTimestamp"))
                        continue;
                count++;
                if (change->action == ACTION_DELETE ||
                    (item->kind == KIND_STATEFUL_SET &&
                     (ordinal_of(pod) < first || ordinal_of(pod) >= first + replicas)))
                        (void) json_array_append_new(effects->stopped,
                                                     json_string(text_at(pod, "metadata.name")));
                else if (has_new_template && is_replaced(pod, item, &hash))
                        (void) json_array_append_new(effects->restarted,
                                                     json_string(text_at(pod, "metadata.name")));
        }
        if (change->action == ACTION_REPLACE &&
            (item->kind == KIND_DEPLOYMENT || item->kind == KIND_REPLICA_SET))
                effects->n_surplus = MAX(count - replicas, 0);
}

static int find_effects(const Arguments *arguments, const Layout *layout, const Change *change,
                        Effects *effects) {
        const Item *item = change->item;
        _cleanup_json_ json_t *list = NULL, *pods = NULL;
        const json_t *object;

        *effects = (Effects){ json_array(), json_array() };
        if (!layout->status || !kind_runs_pods(item->kind) || change->action == ACTION_CREATE)
                return EXIT_SUCCESS;

        list = client_list(arguments, item->kind, NULL);
        object = list_find(list, &(ObjectName){ item->kind, item->namespace, item->name });
        if (object && item->kind == KIND_POD && (change->replaces_pod || change->action == ACTION_DELETE))
                (void) json_array_append_new(change->replaces_pod ? effects->restarted : effects->stopped,
                                             json_string(text_at(object, "metadata.name")));
        if (!object || item->kind == KIND_POD)
                return list ? EXIT_SUCCESS : EXIT_FAILURE;

        pods = object_fetch_pods(arguments, object);
        find_workload_effects(change, pods, effects);
        return pods ? EXIT_SUCCESS : EXIT_FAILURE;
}

static void print_change(const Change *change, const Effects *effects) {
        const Item *item = change->item;

        say("%s would be %s: %s", item_label(item).text, change_outcome(change), change->path);
        if (change->present)
                print_differences("", change->present->json, item->json, item->kind == KIND_SECRET);
        if (change->undoes_rollback)
                say("  its rollback would be undone");
        if (change->resizes_pod)
                say("  the pod would be resized in place");
        FOREACH_JSON(name, effects->restarted)
                say("  pod %s would be replaced", json_string_value(name));
        FOREACH_JSON(name, change->lost_volumes)
                say("  its emptyDir \"%s\" would be lost", strempty(json_string_value(name)));
        FOREACH_JSON(name, effects->stopped)
                say("  pod %s would be stopped", json_string_value(name));
        if (effects->n_surplus > 0)
                say("  %lli of its pods would be stopped", effects->n_surplus);
}

int command_diff(const Arguments *arguments) {
        _cleanup_json_ json_t *result = json_pack("{s:[]}", "changes");
        _cleanup_(plan_done) Plan plan = PLAN_EMPTY;
        size_t n_disturbed = 0;

        if (plan_make(&plan, arguments) != EXIT_SUCCESS)
                return EXIT_TROUBLE;

        FOREACH_ITEM(change, plan.changes) {
                _cleanup_(effects_done) Effects effects = {};
                json_t *json;

                if (change->action == ACTION_KEEP && !change->undoes_rollback)
                        continue;
                if (find_effects(arguments, &plan.review.layout, change, &effects) != EXIT_SUCCESS)
                        return EXIT_TROUBLE;
                n_disturbed += json_array_size(effects.restarted) + json_array_size(effects.stopped) +
                               (size_t) effects.n_surplus;

                json = change_to_json(change);
                (void) json_object_update_new(
                        json, json_pack("{s:O, s:O, s:I}", "replacedPods", effects.restarted, "stoppedPods",
                                        effects.stopped, "surplusPods", (json_int_t) effects.n_surplus));
                (void) json_array_append_new(json_object_get(result, "changes"), json);
                if (!arguments->json)
                        print_change(change, &effects);
        }

        if (arguments->json && print_json(result) != EXIT_SUCCESS)
                return EXIT_TROUBLE;
        if (json_array_size(at(result, "changes")) == 0)
                return EXIT_SUCCESS;
        if (!arguments->json && n_disturbed == 0 && plan.review.layout.status)
                say("No pod would be replaced or stopped.");
        return EXIT_DIFFERENT;
}
