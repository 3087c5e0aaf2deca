/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <getopt.h>

#include "base/text.h"
#include "keelctl/keelctl.h"
#include "keelctl/output.h"
#include "keelet/control.h"

static const struct option options[] = {
        { "output", required_argument, NULL, 'o' },
        { "namespace", required_argument, NULL, 'n' },
        { "all-namespaces", no_argument, NULL, 'A' },
        { "container", required_argument, NULL, 'c' },
        { "follow", no_argument, NULL, 'f' },
        { "previous", no_argument, NULL, 'p' },
        { "tail", required_argument, NULL, 'l' },
        { "timestamps", no_argument, NULL, 't' },
        { "policy", required_argument, NULL, 'P' },
        { "config", required_argument, NULL, 'C' },
        { "node-memory", required_argument, NULL, 'M' },
        { "ranking", required_argument, NULL, 'R' },
        { "socket", required_argument, NULL, 'S' },
        { "help", no_argument, NULL, 'h' },
        { "version", no_argument, NULL, 'V' },
        {},
};

typedef struct Verb {
        const char *name;
        Command *run;
        bool takes_kind;
        size_t min_operands, max_operands; /* after the kind */
        const char *options;               /* by their codes above */
        const char *synopsis, *help;
} Verb;

static const Verb verbs[] = {
        { "status", command_status, false, 0, 0, "oS", "status",
          "The node, its runtime, its sensor, and problems in its files" },
        { "get", command_get, true, 0, 1, "onAS", "get pods [NAME]",
          "List pods, in all namespaces unless -n is given" },
        { "describe", command_describe, true, 1, 1, "onS", "describe pod NAME",
          "One pod, with the arithmetic behind each limit" },
        { "logs", command_logs, false, 1, 2, "ncfpltS", "logs NAME", "A container's output" },
        { "top", command_top, false, 0, 0, "oS", "top",
          "Headroom, and each pod's use, growth and stalls, live" },
        { "rank", command_rank, false, 0, 0, "oS", "rank",
          "Who is evicted next when memory is short, and why" },
        { "why", command_why, false, 0, 1, "onS", "why [NAME]",
          "Why a pod was evicted or stalls; all decisions" },
        { "replay", command_replay, false, 1, 1, "oCRS", "replay ID|FILE",
          "Make a recorded decision again, under other settings" },
        { "overhead", command_overhead, false, 0, 0, "oS", "overhead",
          "Each RuntimeClass's overhead, declared and measured" },
        { "check", command_check, false, 1, SIZE_MAX, "oPC", "check PATH...",
          "Check manifests, policy and configuration; needs no daemon" },
        { "explain", command_explain, false, 1, 1, "oPCM", "explain FILE",
          "The limits that a pod would get; needs no daemon" },
};

static void print_help(FILE *out) {
        (void) fputs("usage: keelctl COMMAND [OPTION...]\n\nCommands:\n", out);
        for (size_t i = 0; i < ELEMENTSOF(verbs); i++)
                (void) fprintf(out, "  %-18s %s\n", verbs[i].synopsis, verbs[i].help);
        (void) fputs("\nOptions:\n"
                     "  -o json            Output for programs\n"
                     "  -n NAMESPACE       The pod's namespace (default)\n"
                     "  --socket PATH      The daemon's socket (" CONTROL_SOCKET_PATH ")\n"
                     "For logs:\n"
                     "  -c CONTAINER       Which container (the first)\n"
                     "  -f, --follow       Go on until the container ends\n"
                     "  -p, --previous     The run before the last restart\n"
                     "  --tail N           Only the last N lines\n"
                     "  --timestamps       Begin each line with its time\n"
                     "For replay:\n"
                     "  --ranking NAME     keelet or kubelet\n"
                     "  --config FILE      All eviction settings, from a KubeletConfiguration\n"
                     "For check and explain:\n"
                     "  --policy DIR       RuntimeClasses and PriorityClasses (/etc/keelet/policy.d)\n"
                     "  --config FILE      The daemon's KubeletConfiguration\n"
                     "  --node-memory Q    For explain: the node's memory (this machine's)\n"
                     "\nExit status: 0 good, 1 failed, 2 misuse.\n",
                     out);
}

static int take_option(int code, Arguments *arguments) {
        const char **values[] = {
                ['n'] = &arguments->namespace,
                ['c'] = &arguments->container,
                ['l'] = &arguments->tail,
                ['P'] = &arguments->policy_dir,
                ['C'] = &arguments->config,
                ['M'] = &arguments->node_memory,
                ['R'] = &arguments->ranking,
                ['S'] = &arguments->socket,
                ['z'] = NULL,
        };
        bool *switches[] = {
                ['o'] = &arguments->json,
                ['f'] = &arguments->follow,
                ['p'] = &arguments->previous,
                ['t'] = &arguments->timestamps,
                ['z'] = NULL,
        };

        if (code == 'o' && !streq(optarg, "json"))
                return complain(EXIT_MISUSE, "-o takes only json");
        if (values[code])
                *values[code] = optarg;
        if (switches[code])
                *switches[code] = true;
        return EXIT_SUCCESS;
}

static bool shift_if(Arguments *arguments, bool condition) {
        arguments->operands.items += condition;
        arguments->operands.count -= condition;
        return condition;
}

/* As in kubectl, "pod NAME" may also be written "pod/NAME". */
static bool take_kind(Arguments *arguments) {
        char **first = arguments->operands.items;

        if (arguments->operands.count == 0)
                return false;
        if (startswith(*first, "pod/") || startswith(*first, "pods/")) {
                *first = strchr(*first, '/') + 1;
                return true;
        }
        return shift_if(arguments, TEXT_IN(*first, "pods", "pod", "po"));
}

static int run_verb(const Verb *verb, Arguments *arguments, const bool given[static 128]) {
        for (const struct option *option = options; option->name; option++)
                if (given[option->val] && !strchr(verb->options, option->val))
                        return complain(EXIT_MISUSE, "%s has no option --%s", verb->name, option->name);

        if ((verb->takes_kind && !take_kind(arguments)) || arguments->operands.count < verb->min_operands ||
            arguments->operands.count > verb->max_operands)
                return complain(EXIT_MISUSE, "usage: keelctl %s", verb->synopsis);
        return verb->run(arguments);
}

static int run(int argc, char **argv) {
        bool only_observer =
                access(CONTROL_SOCKET_PATH, F_OK) < 0 && access(OBSERVER_SOCKET_PATH, F_OK) == 0;
        Arguments arguments = { .socket = only_observer ? OBSERVER_SOCKET_PATH : CONTROL_SOCKET_PATH };
        bool given[128] = {};

        for (int code; (code = getopt_long(argc, argv, "o:n:Ac:fph", options, NULL)) >= 0;) {
                if (code == '?')
                        return complain(EXIT_MISUSE, "see keelctl --help");
                if (take_option(code, &arguments) != EXIT_SUCCESS)
                        return EXIT_MISUSE;
                given[code] = true;
        }

        if (given['V'] || streq(argv[optind], "version"))
                return printf("keelctl " PACKAGE_VERSION "\n") < 0;
        if (given['h'] || streq(argv[optind], "help")) {
                print_help(stdout);
                return EXIT_SUCCESS;
        }
        if (optind == argc) {
                print_help(stderr);
                return EXIT_MISUSE;
        }

        arguments.operands.items = argv + optind + 1;
        arguments.operands.count = (size_t) (argc - optind - 1);
        for (size_t i = 0; i < ELEMENTSOF(verbs); i++)
                if (streq(verbs[i].name, argv[optind]))
                        return run_verb(&verbs[i], &arguments, given);
        return complain(EXIT_MISUSE, "unknown command \"%s\"; see keelctl --help", argv[optind]);
}

int main(int argc, char **argv) {
        int status = run(argc, argv);

        if (fflush(stdout) != 0 || ferror(stdout))
                return complain(EXIT_FAILURE, "cannot write the output: %m");
        return status;
}
