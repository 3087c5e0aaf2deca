/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/clock.h"

#include <inttypes.h>

#include "base/text.h"

static usec_t clock_read(clockid_t clock) {
        struct timespec now;

        (void) clock_gettime(clock, &now);
        return now.tv_sec * USEC_PER_SEC + now.tv_nsec / 1000;
}

usec_t clock_monotonic(void) {
        return clock_read(CLOCK_MONOTONIC);
}

usec_t clock_realtime(void) {
        return clock_read(CLOCK_REALTIME);
}

usec_t clock_boottime(void) {
        return clock_read(CLOCK_BOOTTIME);
}

TimeText timestamp_format(usec_t realtime) {
        time_t seconds = realtime / USEC_PER_SEC;
        TimeText result = {};
        struct tm tm;

        if (gmtime_r(&seconds, &tm))
                (void) strftime(result.text, sizeof(result.text), "%Y-%m-%dT%H:%M:%SZ", &tm);
        return result;
}

int timestamp_parse(const char *text, usec_t *ret) {
        struct tm tm = {};
        const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &tm);
        usec_t fraction = 0;
        long offset;

        if (rest && *rest == '.')
                for (usec_t unit = USEC_PER_SEC / 10; *++rest >= '0' && *rest <= '9'; unit /= 10)
                        fraction += (*rest - '0') * unit;
        if (!rest || !streq(strptime(rest, "%z", &tm), ""))
                return -EINVAL;

        offset = tm.tm_gmtoff;
        *ret = (timegm(&tm) - offset) * USEC_PER_SEC + fraction;
        return 0;
}

TimeText duration_format(usec_t duration) {
        int64_t seconds = duration / USEC_PER_SEC, minutes = seconds / 60, hours = minutes / 60;
        TimeText result;

        if (hours > 0)
                (void) TEXT_FORMAT(result.text, "%" PRIi64 "h%" PRIi64 "m%" PRIi64 "s", hours, minutes % 60,
                                   seconds % 60);
        else if (minutes > 0)
                (void) TEXT_FORMAT(result.text, "%" PRIi64 "m%" PRIi64 "s", minutes, seconds % 60);
        else
                (void) TEXT_FORMAT(result.text, "%" PRIi64 "s", seconds);
        return result;
}

int duration_parse(const char *text, usec_t *ret) {
        static const struct {
                const char *suffix;
                double usec;
        } units[] = {
                { "ns", 0.001 }, { "us", 1 },   { "µs", 1 },     { "ms", 1e3 },
                { "s", 1e6 },    { "m", 60e6 }, { "h", 3600e6 },
        };
        double total = 0;

        if (isempty(text))
                return -EINVAL;
        if (streq(text, "0"))
                text++;

        while (*text) {
                size_t digits = strspn(text, "0123456789."), unit = 0;
                char *end;
                double value = strtod(text, &end);

                if (digits == 0 || end != text + digits)
                        return -EINVAL;
                while (!(text = startswith(end, units[unit].suffix)))
                        if (++unit == ELEMENTSOF(units))
                                return -EINVAL;
                total += value * units[unit].usec;
        }
        /* Go's own bound of 292 years, which also keeps sums of times from overflowing. */
        if (total > 9.2e15)
                return -ERANGE;

        *ret = (usec_t) (total + 0.5);
        return 0;
}
