/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "keelctl/doctor/flags.h"

void agent_flags_done(AgentFlags *flags) {
        json_decref(flags->values);
        problems_done(&flags->problems);
}

void agent_flags_set(AgentFlags *flags, const char *name, const char *text) {
        flags->values = flags->values ?: json_object();
        if (text)
                (void) json_object_set_new(flags->values, name, json_string_nocheck(text));
}

int agent_flags_add(AgentFlags *flags, char *words, size_t size) {
        _cleanup_free_ char **arguments = calloc(size + 1, sizeof(char *));
        size_t count = 0;

        if (!arguments)
                return -ENOMEM;
        for (char *word = words; word < words + size; word += strlen(word) + 1)
                arguments[count++] = word;

        flags->values = flags->values ?: json_object();
        flags_parse(flags->values, arguments, count, &flags->problems);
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
                else if (!strchr(" \t\r\n", *p))
                        words[size++] = *p;
                else if (size > 0 && words[size - 1] != '\0')
                        words[size++] = '\0';

        words[size] = '\0';
        return agent_flags_add(flags, words, size);
}
