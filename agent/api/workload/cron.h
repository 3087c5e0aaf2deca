/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A CronJob's schedule: the five fields of a crontab, in a time zone. */
#pragma once

#include "base/clock.h"
#include "base/error.h"

/* Bit N of each member is set if the value N matches. */
typedef struct CronSchedule {
        uint64_t minutes, hours, days, months, weekdays;
        bool any_day,
                any_weekday;   /* the field is "*". If neither is, a day need match only one of the two */
        const char *time_zone; /* NULL for the node's */
} CronSchedule;

/* Leaves ret->time_zone alone. */
int cron_parse(const char *text, CronSchedule *ret, Error *error);

/* Whether this machine's time zone database has the name. */
bool time_zone_exists(const char *name);

/* libc converts times only in the zone that $TZ names, so the functions below change that variable for a
 * moment. Replacing a variable is safe beside other threads, and adding one is not. So a program with
 * threads calls this before it starts any, and the functions below only on its main thread. */
void time_zone_prepare(void);

/* The first scheduled time after this one, or USEC_INFINITY if there is none. All times are realtime. */
usec_t cron_next(const CronSchedule *schedule, usec_t after);

/* The last scheduled time that is after the first and no later than the second, or 0. */
usec_t cron_latest(const CronSchedule *schedule, usec_t after, usec_t until);
