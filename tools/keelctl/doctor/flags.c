/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "keelctl/doctor/flags.h"

#include <getopt.h>

void agent_flags_done(AgentFlags *flags) {
        free(flags->refused.items);
}

/* The daemon's own parser decides, one flag at a time, so that no second list of flags exists. */
static bool take(AgentFlags *flags, char *flag, char *value) {
        /* Some flags are valid only beside a kubeconfig. */
        char stand_in[] = "/", *argv[] = { "keelet", "--kubeconfig", stand_in, flag, value, NULL };
        Options one;

        /* These would print. */
        if (TEXT_IN(flag, "-h", "--help", "--version"))
                return false;

        optind = opterr = 0;
        if (options_parse(value ? 5 : 4, argv, &one) <= 0)
                return false;

        flags->options.observe = flags->options.observe || one.observe;
        for (Flag i = 0; i < FLAG_COUNT; i++)
                if (one.values[i] && one.values[i] != stand_in)
                        flags->options.values[i] = isempty(one.values[i]) ? NULL : one.values[i];
        return true;
}

int agent_flags_add(AgentFlags *flags, Arena *arena, char *words, size_t size) {
        const char *end = words + size;

        while (words < end) {
                char *flag = words, *value = NULL;
                const char *written;

                words += strlen(words) + 1;
                if (isempty(flag))
                        continue;
                if (words < end && !strchr(flag, '=') && !isempty(words) && words[0] != '-') {
                        value = words;
                        words += strlen(words) + 1;
                }
                if (take(flags, flag, value))
                        continue;

                written = value ? arena_printf(arena, "%s=%s", flag, value) : flag;
                if (!written || !ARRAY_PUSH(flags->refused, written))
                        return -ENOMEM;
        }
        return 0;
}

/* The last assignment counts. */
static const char *find_value(const char *text, const char *name) {
        const char *value = NULL;

        for (const char *line = text; *line; line = strchrnul(line, '\n')) {
                const char *rest;

                line += strspn(line, " \t\r\n");
                rest = startswith(line, name);
                if (rest && rest[0] == '=')
                        value = rest + 1;
        }
        return value;
}

int agent_flags_add_variable(AgentFlags *flags, Arena *arena, const char *text, const char *name) {
        const char *value = find_value(text, name);
        char *words = arena_strdup(arena, value), quote = '\0';
        size_t size = 0;

        if (!words)
                return value ? -ENOMEM : 0;

        /* Quotes only let a value go on over several lines: systemd splits $NAME at every blank. */
        for (const char *p = value; *p && (quote || *p != '\n'); p++)
                if (p[0] == '\\' && p[1] == '\n')
                        p++;
                else if (*p == quote)
                        quote = '\0';
                else if (!quote && strchr("\"'", *p))
                        quote = *p;
                else if (strchr(" \t\r\n", *p))
                        words[size++] = '\0';
                else
                        words[size++] = *p;

        words[size] = '\0';
        return agent_flags_add(flags, arena, words, size);
}
