/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "keelctl/complete.h"

#include "keelctl/client.h"
#include "keelctl/json-path.h"
#include "keelctl/output.h"
#include "keelet/control.h"

#define FILES ":files"

/* What the words before the cursor have settled. */
typedef struct Line {
        const Usage *usage;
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
                line->takes_files = line->usage && TEXT_IN(line->usage->name, "apply", "delete");
}

static void take_value(Line *line, const char *value) {
        if (streq(line->pending->name, "namespace"))
                line->namespace = value;
        else if (streq(line->pending->name, "socket"))
                line->socket = value;
        line->pending = NULL;
}

/* With a NULL namespace, the objects' namespaces in place of their names. */
static void offer_objects(const Line *line, Kind kind, const char *namespace) {
        _cleanup_json_ json_t *list = client_list(&(Arguments){ .socket = line->socket }, kind, NULL);
        const json_t *item;
        size_t index;

        json_array_foreach(at(list, "items"), index, item)
                if (!namespace)
                        say("%s", text_at(item, "metadata.namespace"));
                else if (!kind_names[kind].is_namespaced ||
                         streq(text_at(item, "metadata.namespace"), namespace))
                        say("%s", text_at(item, "metadata.name"));
}

static void offer_values(const Line *line) {
        const char *option = line->pending->name;

        if (streq(option, "output"))
                say("json");
        else if (streq(option, "ranking")) {
                say("keelet");
                say("kubelet");
        } else if (streq(option, "namespace"))
                offer_objects(line, KIND_POD, NULL);
        else if (TEXT_IN(option, "config", "kubeconfig", "policy", "socket"))
                say(FILES);
}

static void offer_operands(const Line *line) {
        const char *synopsis = line->usage->synopsis, *namespace = line->namespace ?: "default";
        bool takes_any_kind = strstr(synopsis, " KIND"),
             takes_kind = takes_any_kind || strstr(synopsis, " pod ");
        Kind kind = takes_kind && line->first_operand ? kind_from_word(line->first_operand) : KIND_POD;

        if (line->takes_files || strstr(synopsis, "PATH") || strstr(synopsis, "FILE"))
                say(FILES);
        else if (takes_kind && line->n_operands == 0) {
                for (kind = takes_any_kind ? 0 : KIND_POD; kind <= KIND_POD; kind++)
                        say("%s", takes_any_kind ? kind_names[kind].plural : "pod");
                if (streq(line->usage->name, "get"))
                        say("devices");
        } else if (strstr(synopsis, "NAME") && kind <= KIND_POD && (takes_kind || line->n_operands == 0))
                offer_objects(line, kind, namespace);
}

static void offer_options(const Line *line, const struct option *options) {
        for (; options->name; options++)
                if (line->usage ? strchr(line->usage->options, options->val) != NULL
                                : TEXT_IN(options->name, "help", "version"))
                        say("--%s", options->name);
}

int complete(const Usage *usages, size_t n_usages, const struct option *options, char **words) {
        Line line = { .socket = CONTROL_SOCKET_PATH };

        for (; words[0] && words[1]; words++) {
                if (streq(*words, "--"))
                        return EXIT_SUCCESS;
                if (line.pending)
                        take_value(&line, *words);
                else if (startswith(*words, "-") && !streq(*words, "-"))
                        take_option(&line, find_option(options, *words));
                else if (line.usage && line.n_operands++ == 0)
                        line.first_operand = *words;
                else
                        for (size_t i = 0; i < n_usages && !line.usage; i++)
                                if (streq(usages[i].name, *words))
                                        line.usage = &usages[i];
        }

        if (line.pending)
                offer_values(&line);
        else if (startswith(strempty(*words), "-"))
                offer_options(&line, options);
        else if (line.usage)
                offer_operands(&line);
        else
                for (size_t i = 0; i < n_usages; i++)
                        say("%s:%s", usages[i].name, usages[i].help);
        return EXIT_SUCCESS;
}
