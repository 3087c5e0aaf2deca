/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Shell completion. */

#include "keelctl/client.h"
#include "keelctl/output.h"

#define FILES ":files"

/* What the words before the cursor say. */
typedef struct Line {
        const Verb *verb;
        const struct option *pending; /* whose value is being typed */
        const char *first_operand, *namespace, *socket;
        size_t n_operands;
        bool takes_files; /* after -f */
} Line;

static const struct option *find_option(const struct option *options, const char *word) {
        for (; options->name; options++)
                if (word[1] == '-' ? streq(word + 2, options->name) : word[1] == options->val && !word[2])
                        return options;
        return NULL;
}

static void take_option(Line *line, const struct option *option) {
        if (option && option->has_arg == required_argument)
                line->pending = option;
        if (option && option->val == 'f')
                line->takes_files = line->verb && TEXT_IN(line->verb->name, "apply", "diff", "delete");
}

static void take_value(Line *line, const char *value) {
        if (streq(line->pending->name, "namespace"))
                line->namespace = value;
        else if (streq(line->pending->name, "socket"))
                line->socket = value;
        line->pending = NULL;
}

/* Suggests the names of the objects in a namespace, or with a NULL namespace, their namespaces. */
static void suggest_objects(const Line *line, Kind kind, const char *namespace) {
        _cleanup_json_ json_t *list = client_list(&(Arguments){ .socket = line->socket }, kind, NULL);

        FOREACH_JSON(item, at(list, "items"))
                if (!namespace)
                        say("%s", text_at(item, "metadata.namespace"));
                else if (!kind_names[kind].is_namespaced ||
                         streq(text_at(item, "metadata.namespace"), namespace))
                        say("%s", text_at(item, "metadata.name"));
}

static void suggest_values(const Line *line) {
        const char *option = line->pending->name;

        if (streq(option, "output")) {
                say("json");
                if (line->verb && streq(line->verb->name, "get"))
                        (void) puts("name\nwide\nyaml");
        } else if (streq(option, "ranking")) {
                say("keelet");
                say("kubelet");
        } else if (streq(option, "namespace"))
                suggest_objects(line, KIND_POD, NULL);
        else if (TEXT_IN(option, "config", "kubeconfig", "policy", "socket"))
                say(FILES);
}

static void suggest_operands(const Line *line) {
        const char *synopsis = line->verb->synopsis, *namespace = line->namespace ?: "default";
        bool takes_kind = line->verb->takes == TAKES_ANY_KIND;
        Kind kind = takes_kind && line->first_operand ? kind_from_word(line->first_operand) : KIND_POD;

        if (line->takes_files || strstr(synopsis, "PATH") || strstr(synopsis, "FILE"))
                say(FILES);
        else if (streq(line->verb->name, "rollout")) {
                if (line->n_operands < 2)
                        (void) puts(line->n_operands == 0 ? "history\nrestart\nstatus\nundo"
                                                          : "daemonset\ndeployment\nstatefulset");
        } else if (streq(line->verb->name, "small-node")) {
                if (line->n_operands == 0)
                        (void) puts("disable\nenable");
        } else if (takes_kind && line->n_operands == 0) {
                for (kind = 0; kind <= KIND_POD; kind++)
                        say("%s", kind_names[kind].plural);
                if (streq(line->verb->name, "get")) {
                        say("all");
                        say("images");
                        say("devices");
                        say("volumes");
                        say("topology");
                }
        } else if (strstr(synopsis, "NAME") && kind <= KIND_POD && (takes_kind || line->n_operands == 0))
                suggest_objects(line, kind, namespace);
}

static void suggest_options(const Line *line, const struct option *options) {
        for (; options->name; options++)
                if (line->verb ? strchr(line->verb->options, options->val) != NULL
                               : TEXT_IN(options->name, "help", "version"))
                        say("--%s", options->name);
}

int complete(const Verb *verbs, size_t n_verbs, const struct option *options, char **words) {
        Line line = { .socket = CONTROL_SOCKET_PATH };

        for (; words[0] && words[1]; words++) {
                if (streq(*words, "--"))
                        return EXIT_SUCCESS;
                if (line.pending)
                        take_value(&line, *words);
                else if (startswith(*words, "-") && !streq(*words, "-"))
                        take_option(&line, find_option(options, *words));
                else if (line.verb && line.n_operands++ == 0)
                        line.first_operand = *words;
                else
                        for (size_t i = 0; i < n_verbs && !line.verb; i++)
                                if (streq(verbs[i].name, *words))
                                        line.verb = &verbs[i];
        }

        if (line.pending)
                suggest_values(&line);
        else if (startswith(strempty(*words), "-"))
                suggest_options(&line, options);
        else if (line.verb)
                suggest_operands(&line);
        else
                for (size_t i = 0; i < n_verbs; i++)
                        say("%s:%s", verbs[i].name, verbs[i].help);
        return EXIT_SUCCESS;
}
