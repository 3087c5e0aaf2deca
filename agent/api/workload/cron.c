/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/workload/cron.h"

#include <ctype.h>

#include "base/file.h"
#include "base/text.h"

#define ZONEINFO_DIR "/usr/share/zoneinfo"
#define LOCAL_TIME_ZONE ":/etc/localtime"
#define N_FIELDS 5
#define SECONDS_PER_HOUR ((time_t) 3600)

/* February 29 comes at least once in this time. */
#define SEARCH_SECONDS (SECONDS_PER_HOUR * 24 * 366 * 8)

typedef struct CronField {
        const char *name;
        int min, max;
        const char *words; /* three letters for each value from min on; may be NULL */
} CronField;

static const CronField cron_fields[N_FIELDS] = {
        { "minute", 0, 59 },
        { "hour", 0, 23 },
        { "day of the month", 1, 31 },
        { "month", 1, 12, "janfebmaraprmayjunjulaugsepoctnovdec" },
        { "day of the week", 0, 6, "sunmontuewedthufrisat" },
};

static const char *expand_macro(const char *text) {
        static const char *const macros[][2] = {
                { "@yearly", "0 0 1 1 *" }, { "@annually", "0 0 1 1 *" }, { "@monthly", "0 0 1 * *" },
                { "@weekly", "0 0 * * 0" }, { "@daily", "0 0 * * *" },    { "@midnight", "0 0 * * *" },
                { "@hourly", "0 * * * *" },
        };

        for (size_t i = 0; i < ELEMENTSOF(macros); i++)
                if (streq(text, macros[i][0]))
                        return macros[i][1];
        return text;
}

/* Returns -1 unless the text is a value of the field. */
static int parse_value(const CronField *field, const char *text) {
        int64_t number;

        for (size_t i = 0; field->words && strlen(text) == 3 && field->words[3 * i]; i++)
                if (strncasecmp(text, field->words + 3 * i, 3) == 0)
                        return field->min + (int) i;
        return text_to_int64(text, &number) >= 0 && number >= field->min && number <= field->max
                       ? (int) number
                       : -1;
}

/* Parses "*", "N" or "N-M", each with an optional "/STEP". Returns 0 if the text is none of them. */
static uint64_t parse_range(const CronField *field, char *text, bool *is_any) {
        char *step_text = text, *last_text = strsep(&step_text, "/"), *first_text = strsep(&last_text, "-");
        bool is_star = TEXT_IN(first_text, "*", "?") && !last_text;
        int first = is_star ? field->min : parse_value(field, first_text);
        int last = last_text ? parse_value(field, last_text) : is_star || step_text ? field->max : first;
        uint64_t bits = 0;
        int64_t step = 1;

        if (first < 0 ||
            (step_text && (text_to_int64(step_text, &step) < 0 || step < 1 || step > INT32_MAX)))
                return 0;
        for (int64_t value = first; value <= last; value += step)
                bits |= UINT64_C(1) << value;
        *is_any = *is_any || (is_star && step == 1);
        return bits;
}

int cron_parse(const char *text, CronSchedule *ret, Error *error) {
        _cleanup_free_ char *copy = strdup(expand_macro(text));
        uint64_t *bits[N_FIELDS] = { &ret->minutes, &ret->hours, &ret->days, &ret->months, &ret->weekdays };
        bool is_any[N_FIELDS] = {};
        char *words[N_FIELDS + 1], *rest = NULL;

        if (!copy)
                return error_set(error, -ENOMEM, "%m");
        if (strstr(text, "TZ="))
                return error_set(error, -EINVAL,
                                 "a schedule has no time zone in it; move that to spec.timeZone");

        for (size_t i = 0; i < ELEMENTSOF(words); i++)
                words[i] = strtok_r(i == 0 ? copy : NULL, " \t\r\n", &rest);
        if (!words[N_FIELDS - 1] || words[N_FIELDS])
                return error_set(
                        error, -EINVAL,
                        "write five fields (minute, hour, day, month, day of the week) as in \"30 2 * * *\", or a word such as @daily");

        for (size_t i = 0; i < N_FIELDS; i++)
                for (*bits[i] = 0; words[i];) {
                        uint64_t range = parse_range(&cron_fields[i], strsep(&words[i], ","), &is_any[i]);

                        if (range == 0)
                                return error_set(
                                        error, -EINVAL,
                                        "the %s is not valid; write *, a number from %i to %i, a range such as 1-5, a step such as */2, or a list of those",
                                        cron_fields[i].name, cron_fields[i].min, cron_fields[i].max);
                        *bits[i] |= range;
                }
        ret->any_day = is_any[2];
        ret->any_weekday = is_any[4];
        return 0;
}

/* The database also has files that are no zones, or that count leap seconds. Their names are in
 * lower case. */
bool time_zone_exists(const char *name) {
        _cleanup_free_ char *data = NULL;

        if (TEXT_IN(name, "UTC", "Etc/UTC"))
                return true; /* libc falls back on UTC */
        return isupper((unsigned char) name[0]) && name[strspn(name, ALPHANUMERICS "/_+-")] == '\0' &&
               file_read(FILE_PATH(ZONEINFO_DIR "/%s", name), MIB, &data, NULL) >= 0 &&
               startswith(data, "TZif");
}

void time_zone_prepare(void) {
        (void) setenv("TZ", LOCAL_TIME_ZONE, /* overwrite= */ false);
}

static bool has(uint64_t bits, int value) {
        return (bits >> value) & 1;
}

static bool matches_day(const CronSchedule *schedule, const struct tm *time) {
        bool day = has(schedule->days, time->tm_mday), weekday = has(schedule->weekdays, time->tm_wday);

        return has(schedule->months, time->tm_mon + 1) &&
               (schedule->any_day || schedule->any_weekday ? day && weekday : day || weekday);
}

/* Walks through real time, as Kubernetes does. So a local time that a change of the clocks skips never
 * matches, and one that it repeats matches twice. */
static usec_t search(const CronSchedule *schedule, time_t start) {
        struct tm local;

        for (time_t time = start; time < start + SEARCH_SECONDS && localtime_r(&time, &local);) {
                time_t rest_of_hour = (60 - (time_t) local.tm_min) * 60;

                if (!matches_day(schedule,
                                 &local)) /* stops short of midnight, since the day may be shorter */
                        time += rest_of_hour + MAX(20 - local.tm_hour, 0) * SECONDS_PER_HOUR;
                else if (!has(schedule->hours, local.tm_hour))
                        time += rest_of_hour;
                else if (!has(schedule->minutes, local.tm_min))
                        time += 60;
                else
                        return time * USEC_PER_SEC;
        }
        return USEC_INFINITY;
}

usec_t cron_next(const CronSchedule *schedule, usec_t after) {
        const FilePath own = file_path("%s", getenv("TZ") ?: LOCAL_TIME_ZONE);
        usec_t next;

        if (schedule->time_zone)
                (void) setenv("TZ", FILE_PATH(":%s", schedule->time_zone), /* overwrite= */ true);
        tzset();
        next = search(schedule, (after / USEC_PER_MINUTE + 1) * 60);
        (void) setenv("TZ", own.text, /* overwrite= */ true);
        return next;
}

/* Looks back twice as far each time, so that years of missed runs are not walked through. */
usec_t cron_latest(const CronSchedule *schedule, usec_t after, usec_t until) {
        usec_t latest = 0, start = until;

        for (usec_t span = USEC_PER_MINUTE; latest == 0 && start > after; span *= 2) {
                start = MAX(until - span, after);
                for (usec_t time = cron_next(schedule, start); time <= until;
                     time = cron_next(schedule, time))
                        latest = time;
        }
        return latest;
}
