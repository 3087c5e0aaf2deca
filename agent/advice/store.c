/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "advice/store.h"

#include "base/log.h"
#include "document/json-numbers.h"

#define CHECKPOINT_NAME "usage"
#define CHECKPOINT_VERSION 1

/* A history is dropped when its target has not run for this long. */
#define UNSEEN_MAX_USEC (USEC_PER_MINUTE * 60 * 24 * 30)

static const JsonNumber period_numbers[] = {
        { "watchedUsec", offsetof(UsagePeriod, watched) },
        { "sampledUsec", offsetof(UsagePeriod, sampled) },
        { "peakBytes", offsetof(UsagePeriod, peak_bytes) },
        { "meanBytes", offsetof(UsagePeriod, mean_bytes) },
        { "cacheBytes", offsetof(UsagePeriod, cache_bytes) },
        { "neededBytes", offsetof(UsagePeriod, needed_bytes) },
        { "chargedBytes", offsetof(UsagePeriod, charged_bytes) },
        { "cpuPeriods", offsetof(UsagePeriod, cpu_periods) },
        { "throttledPeriods", offsetof(UsagePeriod, throttled_periods) },
        { "stallUsec", offsetof(UsagePeriod, stall) },
        { "oomKills", offsetof(UsagePeriod, oom_kills) },
        { "evictions", offsetof(UsagePeriod, evictions) },
        { "killedAtBytes", offsetof(UsagePeriod, killed_at_bytes) },
        {},
};

static const JsonNumber usage_numbers[] = {
        { "lastSeenUsec", offsetof(StoredUsage, last_seen) },
        { "requestBytes", offsetof(StoredUsage, history.request_bytes) },
        { "limitBytes", offsetof(StoredUsage, history.limit_bytes) },
        { "leakBytesPerMinute", offsetof(StoredUsage, history.leak_bytes_per_minute) },
        {},
};

static StoredUsage *usage_new(const Target *target) {
        const char *texts[] = { target->kind, target->namespace, target->name, target->container,
                                target->file };
        size_t size = sizeof(StoredUsage);
        StoredUsage *usage;
        char *next;

        for (size_t i = 0; i < ELEMENTSOF(texts); i++)
                size += strlen(strempty(texts[i])) + 1;
        usage = calloc(1, size);
        if (!usage)
                return NULL;

        next = usage->texts;
        for (size_t i = 0; i < ELEMENTSOF(texts); i++) {
                const char *text = strempty(texts[i]);

                texts[i] = next;
                next = stpcpy(next, text) + 1;
        }
        usage->target = (Target){ texts[0],
                                  texts[1],
                                  texts[2],
                                  texts[3],
                                  texts[4],
                                  target->is_init_container,
                                  target->has_pod_resources };
        return usage;
}

static void drop(Store *store, StoredUsage **slot) {
        free(*slot);
        *slot = store->usages.items[--store->usages.count];
}

static bool make_room(Store *store) {
        StoredUsage **oldest = NULL;

        if (store->usages.count < STORE_HISTORIES_MAX)
                return true;
        FOREACH_ITEM(slot, store->usages)
                if ((*slot)->n_users == 0 && (!oldest || (*slot)->last_seen < (*oldest)->last_seen))
                        oldest = slot;
        if (oldest)
                drop(store, oldest);
        return oldest;
}

StoredUsage *store_acquire(Store *store, const Target *target) {
        _cleanup_free_ StoredUsage *fresh = usage_new(target);

        if (!fresh)
                return NULL;
        fresh->last_seen = clock_realtime();
        fresh->n_users = 1;

        FOREACH_ITEM(slot, store->usages) {
                StoredUsage *known = *slot;

                if (!targets_equal(&known->target, &fresh->target))
                        continue;
                /* The manifest may have moved since the history was last in use. */
                if (known->n_users == 0) {
                        fresh->history = known->history;
                        free(known);
                        return *slot = TAKE_PTR(fresh);
                }
                known->n_users++;
                return known;
        }
        return make_room(store) && ARRAY_PUSH(store->usages, fresh) ? TAKE_PTR(fresh) : NULL;
}

/* Short-lived pods without a controller each have a name of their own, and would push the other histories
 * out. */
static bool is_worth_keeping(const StoredUsage *usage) {
        const UsagePeriod total = usage_history_total(&usage->history);

        return !streq(usage->target.kind, "Pod") || total.watched >= USEC_PER_MINUTE ||
               total.oom_kills + total.evictions > 0;
}

void store_release(Store *store, StoredUsage *usage) {
        if (!usage || --usage->n_users > 0 || is_worth_keeping(usage))
                return;
        FOREACH_ITEM(slot, store->usages)
                if (*slot == usage) {
                        drop(store, slot);
                        return;
                }
}

void stored_usage_add(StoredUsage *usage, UsagePeriod stretch, usec_t now) {
        stretch.watched = MIN(stretch.sampled, now - usage->sampled_at);
        usage_history_add(&usage->history, &stretch);
        if (stretch.sampled > 0)
                usage->sampled_at = now;
        usage->last_seen = clock_realtime();
}

static void remove_finding(Store *store, size_t index) {
        free(store->findings.items[index]);
        memmove(store->findings.items + index, store->findings.items + index + 1,
                (--store->findings.count - index) * sizeof(char *));
}

void store_add_finding(Store *store, const json_t *finding) {
        /* The text starts with these members, so that findings can be compared without being parsed. */
        _cleanup_json_ json_t *ordered = JSON_PICK(finding, "uid", "reason", "container");
        _cleanup_free_ char *start = json_dumps(ordered, JSON_COMPACT), *text = NULL;

        if (!start || json_object_update_missing(ordered, (json_t *) finding) < 0 ||
            !(text = json_dumps(ordered, JSON_COMPACT)))
                return;
        for (size_t i = store->findings.count; i-- > 0;)
                if (strncmp(store->findings.items[i], start, strlen(start) - 1) == 0)
                        remove_finding(store, i);
        if (store->findings.count == STORE_FINDINGS_MAX)
                remove_finding(store, 0);
        if (ARRAY_PUSH(store->findings, text))
                TAKE_PTR(text);
}

json_t *store_findings(const Store *store) {
        json_t *findings = json_array();

        for (size_t i = store->findings.count; i-- > 0;)
                json_append(&findings, json_loads(store->findings.items[i], 0, NULL));
        return findings;
}

static json_t *usage_to_json(const StoredUsage *usage) {
        const Target *target = &usage->target;

        return json_with_numbers(json_build((JsonMembers){
                                         { "kind", json_string(target->kind) },
                                         { "namespace", json_string(target->namespace) },
                                         { "name", json_string(target->name) },
                                         { "container", json_string(target->container) },
                                         { "file", json_text(target->file) },
                                         { "initContainer", json_boolean(target->is_init_container) },
                                         { "podResources", json_boolean(target->has_pod_resources) },
                                         { "current", json_with_numbers(json_object(), period_numbers,
                                                                        &usage->history.current) },
                                         { "previous", json_with_numbers(json_object(), period_numbers,
                                                                         &usage->history.previous) },
                                 }),
                                 usage_numbers, usage);
}

/* Written history by history, since all of them as one json_t would grow keelet's locked heap for good. */
static char *format_checkpoint(const Store *store) {
        _cleanup_free_ char *buffer = NULL;
        const char *separator = "";
        size_t size;
        FILE *out = open_memstream(&buffer, &size);

        if (!out)
                return NULL;
        (void) fprintf(out, "{\"version\":%i,\"usage\":[", store->type.version);
        FOREACH_ITEM(usage, store->usages) {
                _cleanup_json_ json_t *json = usage_to_json(*usage);

                if (!json ||
                    ((*usage)->n_users == 0 && clock_realtime() - (*usage)->last_seen > UNSEEN_MAX_USEC))
                        continue;
                (void) fputs(separator, out);
                (void) json_dumpf(json, out, JSON_COMPACT);
                separator = ",";
        }
        (void) fputs("],\"findings\":[", out);
        FOREACH_ITEM(finding, store->findings)
                (void) fprintf(out, "%s%s", finding == store->findings.items ? "" : ",", *finding);
        (void) fputs("]}\n", out);
        return text_stream_finish(out, &buffer);
}

static int write_checkpoint(void *userdata, Error *error) {
        const Store *store = userdata;

        return store->saving ? checkpoint_write(&store->type, CHECKPOINT_NAME, store->saving) : -ENOMEM;
}

static void on_written(void *userdata, int result, const Error *error) {
        Store *store = userdata;

        if (result < 0 && !store->is_failing)
                log_warning_errno(result, "Cannot save %s, so the pods' usage is kept in memory only: %m",
                                  checkpoint_path(&store->type, CHECKPOINT_NAME).text);
        store->is_failing = result < 0;
        free(TAKE_PTR(store->saving));
}

bool store_save(Store *store) {
        int r;

        if (store->work)
                return false;
        store->saving = format_checkpoint(store);
        r = work_start(store->event, write_checkpoint, on_written, store, &store->work);
        if (r < 0)
                on_written(store, r, NULL);
        return true;
}

static int load_usage(Store *store, const json_t *json, Error *error) {
        _cleanup_free_ StoredUsage *usage = usage_new(&(Target){
                .kind = json_get_string(json, "kind"),
                .namespace = json_get_string(json, "namespace"),
                .name = json_get_string(json, "name"),
                .container = json_get_string(json, "container"),
                .file = json_get_string(json, "file"),
                .is_init_container = json_is_true(json_object_get(json, "initContainer")),
                .has_pod_resources = json_is_true(json_object_get(json, "podResources")),
        });
        int r;

        if (!usage)
                return error_set(error, -ENOMEM, "%m");
        r = json_read_numbers(json, "usage", usage_numbers, usage, error);
        r = r
                    ?: json_read_numbers(json_object_get(json, "current"), "usage.current", period_numbers,
                                         &usage->history.current, error);
        r = r
                    ?: json_read_numbers(json_object_get(json, "previous"), "usage.previous", period_numbers,
                                         &usage->history.previous, error);
        if (r >= 0 && make_room(store) && ARRAY_PUSH(store->usages, usage))
                TAKE_PTR(usage);
        return r;
}

void store_init(Store *store, sd_event *event, const char *directory) {
        _cleanup_json_ json_t *json = NULL;
        Error error;
        int r;

        *store = (Store){ .event = event, .type = { directory, CHECKPOINT_VERSION } };
        r = checkpoint_load(&store->type, CHECKPOINT_NAME, &json);
        if (r < 0 && r != -ENOENT)
                log_warning_errno(r, "Cannot read %s, so advice starts from nothing: %m",
                                  checkpoint_path(&store->type, CHECKPOINT_NAME).text);

        FOREACH_JSON(usage, json_object_get(json, "usage"))
                if (load_usage(store, usage, &error) < 0)
                        log_warning("Ignoring a history in %s: %s.",
                                    checkpoint_path(&store->type, CHECKPOINT_NAME).text, error.message);
        FOREACH_JSON(finding, json_object_get(json, "findings"))
                if (json_get_string(finding, "uid") && json_get_string(finding, "reason"))
                        store_add_finding(store, finding);
}

void store_done(Store *store) {
        work_free(store->work);
        free(store->saving);
        store->saving = format_checkpoint(store);
        on_written(store, write_checkpoint(store, NULL), NULL);

        FOREACH_ITEM(usage, store->usages)
                free(*usage);
        FOREACH_ITEM(finding, store->findings)
                free(*finding);
        free(store->usages.items);
        free(store->findings.items);
}
