/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/history.h"

#include <inttypes.h>

#include "base/checkpoint.h"
#include "base/file.h"
#include "base/log.h"
#include "base/work.h"
#include "eviction/decision-text.h"

#define RECORD_BYTES_MAX MIB

typedef struct Entry {
        int64_t id;
        char *text; /* serialised, which takes a tenth of the memory of a json_t */
        bool saved, has_holders;
        Pressure pressure;
        usec_t waiting_since; /* when the decision was made, monotonic; 0 once its shortage has ended */
} Entry;

struct History {
        sd_event *event;
        CheckpointType type;
        Entry entries[HISTORY_LENGTH]; /* oldest first */
        size_t count;
        int64_t last_id;
        HistoryHandler handler;
        void *userdata;

        Work *work;
        Entry saving; /* a copy, for the helper thread */
        bool is_failing;
};

/* 0 for a file that is not a record's. */
static int64_t id_of_file(const char *name) {
        char *end;
        int64_t id = strtoll(name, &end, 10);

        return streq(end, ".json") && id > 0 && id < INT32_MAX ? id : 0;
}

static int save(void *userdata, Error *error) {
        _cleanup_(names_done) Names names = {};
        const History *history = userdata;

        (void) directory_list(history->type.directory, &names);
        FOREACH_ITEM(name, names)
                if (id_of_file(*name) > 0 && id_of_file(*name) <= history->saving.id - HISTORY_LENGTH)
                        (void) unlink(FILE_PATH("%s/%s", history->type.directory, *name));
        return checkpoint_write(&history->type, FILE_PATH("%010" PRIi64, history->saving.id),
                                history->saving.text);
}

static void save_next(History *history);

/* After a failure, saving is retried when the history next changes. */
static void on_saved(void *userdata, int result, const Error *error) {
        History *history = userdata;

        if (result < 0 && !history->is_failing)
                log_warning_errno(result, "Cannot save a decision in %s, so it is kept in memory only: %m",
                                  history->type.directory);
        history->is_failing = result < 0;

        for (Entry *entry = history->entries; entry < history->entries + history->count; entry++)
                if (result >= 0 && streq(entry->text, history->saving.text))
                        entry->saved = true;
        free(TAKE_PTR(history->saving.text));
        if (result >= 0)
                save_next(history);
}

static void save_next(History *history) {
        const Entry *entry = history->entries, *end = history->entries + history->count;

        while (entry < end && entry->saved)
                entry++;
        if (history->work || entry == end || text_replace(&history->saving.text, entry->text) < 0)
                return;
        history->saving.id = entry->id;
        (void) work_start(history->event, save, on_saved, history, &history->work);
}

/* Takes over the text. */
static void append(History *history, Entry entry) {
        if (history->count == HISTORY_LENGTH) {
                free(history->entries[0].text);
                memmove(history->entries, history->entries + 1, --history->count * sizeof(Entry));
        }
        history->entries[history->count++] = entry;
}

static void log_record(const json_t *record, int64_t id) {
        char number[24];
        DecisionText text;

        decision_text(record, &text);
        (void) TEXT_FORMAT(number, "%" PRIi64, id);
        log_full(LOG_WARNING, 0, LOG_FIELDS("KEELET_EVENT", "Decision", "KEELET_DECISION", number),
                 "Decision %s. %s%s%s%s%s %s%s%s%s", number, text.shortage,
                 isempty(text.fastest_growing) ? "" : " ", text.fastest_growing,
                 isempty(text.squeezed_pods) ? "" : " ", text.squeezed_pods, text.outcome,
                 isempty(text.holders) ? "" : " Most is held by ", text.holders,
                 isempty(text.holders) ? "" : ".");
}

void history_set_handler(History *history, HistoryHandler handler, void *userdata) {
        history->handler = handler;
        history->userdata = userdata;
}

int64_t history_add(History *history, json_t *record) {
        _cleanup_json_ json_t *taken = record;
        usec_t made = json_get_integer(json_object_get(record, "situation"), "monotonicUsec");
        int signal = text_index(signal_names, json_get_string(record, "signal"));
        usec_t age = made > 0 ? clock_monotonic() - made : 0;
        Entry entry = {
                .id = history->last_id + 1,
                .has_holders = json_array_size(json_object_get(record, "holders")) > 0,
                .pressure = signal_pressure(signal),
                .waiting_since = signal == SIGNAL_STORAGE_LIMIT ? 0 : made,
        };

        if (json_object_set_new(record, "id", json_integer(entry.id)) < 0 ||
            json_object_set_new(record, "time", json_timestamp(clock_realtime() - age)) < 0 ||
            !(entry.text = json_dumps(record, JSON_COMPACT))) {
                (void) log_oom();
                return 0;
        }
        history->last_id = entry.id;
        log_record(record, entry.id);
        append(history, entry);
        save_next(history);
        if (history->handler)
                history->handler(history->userdata, record);
        return entry.id;
}

/* Takes over the value. Returns the new record, or NULL when out of memory. */
static json_t *set_member(Entry *entry, const char *key, json_t *value) {
        _cleanup_json_ json_t *record = json_loads(entry->text, 0, NULL);
        char *text = json_object_set_new(record, key, value) < 0 ? NULL : json_dumps(record, JSON_COMPACT);

        if (!text)
                return NULL;
        free(entry->text);
        entry->text = text;
        entry->saved = false;
        return TAKE_PTR(record);
}

void history_add_holders(History *history, int64_t id, json_t *holders) {
        _cleanup_json_ json_t *taken = holders, *record = NULL;
        Entry *entry = history->entries, *end = history->entries + history->count;
        char number[24];
        DecisionText text;

        while (entry < end && entry->id != id)
                entry++;
        if (entry == end || json_array_size(holders) == 0 ||
            !(record = set_member(entry, "holders", TAKE_PTR(taken))))
                return;
        entry->has_holders = true;

        decision_text(record, &text);
        (void) TEXT_FORMAT(number, "%" PRIi64, id);
        log_full(LOG_WARNING, 0, LOG_FIELDS("KEELET_EVENT", "Holders", "KEELET_DECISION", number),
                 "Decision %s. %s Most is held by %s.", number, text.shortage, text.holders);
        save_next(history);
}

json_t *history_held_by(const History *history, Pressure pressure) {
        for (size_t i = history->count; i-- > 0;) {
                const Entry *entry = &history->entries[i];
                _cleanup_json_ json_t *record = NULL;
                DecisionText text;

                if (entry->pressure != pressure || entry->waiting_since == 0 || !entry->has_holders)
                        continue;
                record = json_loads(entry->text, 0, NULL);
                decision_text(record, &text);
                return json_build((JsonMembers){
                        { "decision", json_integer(entry->id) },
                        { "holders", json_incref(json_object_get(record, "holders")) },
                        { "text", json_text(text.holders) },
                });
        }
        return NULL;
}

void history_record_relief(History *history, Pressure pressure, usec_t when) {
        bool changed = false;

        for (Entry *entry = history->entries; entry < history->entries + history->count; entry++)
                if (entry->pressure == pressure && entry->waiting_since > 0 && entry->waiting_since < when) {
                        _cleanup_json_ json_t *record =
                                set_member(entry, "reliefUsec", json_integer(when - entry->waiting_since));

                        if (record)
                                entry->waiting_since = 0;
                        changed = true;
                }
        if (changed)
                save_next(history);
}

json_t *history_records(const History *history) {
        json_t *records = json_array();

        for (size_t i = history->count; i > 0; i--)
                json_append(&records, json_loads(history->entries[i - 1].text, 0, NULL));
        return records;
}

static void load(History *history, const char *name) {
        _cleanup_json_ json_t *record = NULL;
        _cleanup_free_ char *text = NULL;
        FilePath path = file_path("%s/%s", history->type.directory, name);
        int64_t id = id_of_file(name);

        if (id == 0)
                return;
        history->last_id = MAX(history->last_id, id);

        if (file_read(path.text, RECORD_BYTES_MAX, &text, NULL) >= 0)
                record = json_loads(text, 0, NULL);
        if (json_get_integer(record, "version") == DECISION_RECORD_VERSION)
                append(history, (Entry){ .id = id, .text = TAKE_PTR(text), .saved = true });
        else
                log_warning("Ignoring %s, which is not a decision record that this release can read.",
                            path.text);
}

History *history_new(sd_event *event, const char *directory) {
        _cleanup_(names_done) Names names = {};
        History *history = NEW(History, .event = event, .type = { directory, DECISION_RECORD_VERSION });

        if (!history)
                return NULL;

        (void) directory_list(directory, &names);
        FOREACH_ITEM(name, names)
                load(history, *name);
        return history;
}

History *history_free(History *history) {
        if (!history)
                return NULL;

        work_free(history->work);
        for (Entry *entry = history->entries; entry < history->entries + history->count; entry++) {
                free(history->saving.text);
                history->saving = *entry;
                if (!entry->saved)
                        (void) save(history, NULL);
        }
        free(history->saving.text);
        return mfree(history);
}
