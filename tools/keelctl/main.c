/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "keelctl/client.h"

static const struct option options[] = {
        { "output", required_argument, NULL, 'o' },
        { "namespace", required_argument, NULL, 'n' },
        { "all-namespaces", no_argument, NULL, 'A' },
        { "container", required_argument, NULL, 'c' },
        { "follow", no_argument, NULL, 'f' },
        { "filename", no_argument, NULL, 'f' },
        { "selector", required_argument, NULL, 'l' },
        { "show-labels", no_argument, NULL, 'L' },
        { "dry-run", optional_argument, NULL, 'D' },
        { "timeout", required_argument, NULL, 'W' },
        { "delete-emptydir-data", no_argument, NULL, 'E' },
        { "previous", no_argument, NULL, 'p' },
        { "tail", required_argument, NULL, 'T' },
        { "timestamps", no_argument, NULL, 'Z' },
        { "stdin", no_argument, NULL, 'i' },
        { "tty", no_argument, NULL, 't' },
        { "since", required_argument, NULL, 'B' },
        { "policy", required_argument, NULL, 'P' },
        { "config", required_argument, NULL, 'C' },
        { "kubeconfig", required_argument, NULL, 'K' },
        { "as-kubelet", no_argument, NULL, 'U' },
        { "node-memory", required_argument, NULL, 'M' },
        { "ranking", required_argument, NULL, 'R' },
        { "patch", no_argument, NULL, 'H' },
        { "min-watched", required_argument, NULL, 'N' },
        { "watch", no_argument, NULL, 'w' },
        { "wait", no_argument, NULL, 'X' },
        { "prune", no_argument, NULL, 'G' },
        { "skip", required_argument, NULL, 'J' },
        { "for", required_argument, NULL, 'F' },
        { "to-revision", required_argument, NULL, 'Q' },
        { "address", required_argument, NULL, 'Y' },
        { "socket", required_argument, NULL, 'S' },
        { "help", no_argument, NULL, 'h' },
        { "version", no_argument, NULL, 'V' },
        {},
};

static const Verb verbs[] = {
        { "status", command_status, TAKES_NO_KIND, 0, 0, "oS", "status",
          "The node, its runtime, its sensor, and problems in its files" },
        { "get", command_get, TAKES_ANY_KIND, 0, 1, "onAlLwS", "get KIND [NAME]",
          "List objects or images; all namespaces without -n" },
        { "describe", command_describe, TAKES_ANY_KIND, 0, 1, "onS", "describe KIND NAME",
          "One object; for a pod, the arithmetic behind each limit" },
        { "events", command_events, TAKES_NO_KIND, 0, 1, "onAS", "events [NAME]",
          "What happened lately, to all pods or one" },
        { "logs", command_logs, TAKES_NO_KIND, 0, 2, "nclfpTZBS", "logs NAME", "A container's output" },
        { "exec", command_exec, TAKES_NO_KIND, 2, SIZE_MAX, "ncitS", "exec NAME -- CMD",
          "Run a command in a container" },
        { "port-forward", command_port_forward, TAKES_NO_KIND, 2, SIZE_MAX, "nYS", "port-forward NAME PORT",
          "Lead a local port to one of a pod" },
        { "wait", command_wait, TAKES_ANY_KIND, 0, SIZE_MAX, "nlFWS", "wait KIND NAME",
          "Wait until an object meets a condition, or is gone" },
        { "rollout", command_rollout, TAKES_NO_KIND, 2, 3, "onQWS", "rollout ACTION KIND/NAME",
          "A workload's status or history; restart or undo it" },
        { "top", command_top, TAKES_NO_KIND, 0, 0, "oS", "top",
          "Headroom, and each pod's use, growth and stalls, live" },
        { "rank", command_rank, TAKES_NO_KIND, 0, 0, "oS", "rank",
          "Who is evicted next when memory is short, and why" },
        { "why", command_why, TAKES_NO_KIND, 0, 1, "onS", "why [NAME|ID]",
          "Why a pod was evicted or stalls; all decisions" },
        { "replay", command_replay, TAKES_NO_KIND, 1, 1, "oCRS", "replay ID|FILE",
          "Make a recorded decision again, under other settings" },
        { "advise", command_advise, TAKES_NO_KIND, 0, 0, "onAHNS", "advise",
          "The memory requests, limits and reservations to set" },
        { "overhead", command_overhead, TAKES_NO_KIND, 0, 0, "oS", "overhead",
          "Each RuntimeClass's overhead, declared and measured" },
        { "check", command_check, TAKES_NO_KIND, 1, SIZE_MAX, "oJPC", "check PATH...",
          "Check manifests, policy and configuration; needs no daemon" },
        { "explain", command_explain, TAKES_NO_KIND, 1, 1, "oJPCM", "explain FILE",
          "The limits that a pod would get; needs no daemon" },
        { "doctor", command_doctor, TAKES_NO_KIND, 0, 0, "oCKU", "doctor",
          "Whether keelet would work on this node; needs no daemon" },
        { "apply", command_apply, TAKES_NO_KIND, 1, SIZE_MAX, "onflDJGXWPCS", "apply -f PATH...",
          "Check objects, then put them in their directories" },
        { "diff", command_diff, TAKES_NO_KIND, 1, SIZE_MAX, "onflJGPCS", "diff -f PATH...",
          "What apply would change, and which pods would restart" },
        { "delete", command_delete, TAKES_ANY_KIND, 0, SIZE_MAX, "onflDWPCS", "delete KIND NAME",
          "Remove an object's file, and wait until it is gone" },
        { "cordon", command_cordon, TAKES_NO_KIND, 0, 1, "oS", "cordon", "Start no new pods" },
        { "drain", command_drain, TAKES_NO_KIND, 0, 1, "oEWS", "drain", "Stop all pods, and start none" },
        { "uncordon", command_uncordon, TAKES_NO_KIND, 0, 1, "oS", "uncordon", "Undo cordon and drain" },
        { "leave", command_leave, TAKES_NO_KIND, 0, 0, "oEWS", "leave",
          "Remove the pods of a cluster that the node has left" },
        { "small-node", command_small_node, TAKES_NO_KIND, 1, 1, "D", "small-node ACTION",
          "Enable or disable shared shims in containerd" },
};

static void print_help(FILE *out) {
        (void) fputs("usage: keelctl COMMAND [OPTION...]\n\nCommands:\n", out);
        for (size_t i = 0; i < ELEMENTSOF(verbs); i++)
                (void) fprintf(out, "  %-24s %s\n", verbs[i].synopsis, verbs[i].help);
        (void) fputs("\nOptions:\n"
                     "  -o json            Output for programs\n"
                     "  -n NAMESPACE       The object's namespace (default)\n"
                     "  --socket PATH      The daemon's socket (" CONTROL_SOCKET_PATH ")\n"
                     "For get, logs, wait and delete:\n"
                     "  -l SELECTOR        Only those with these labels: app=web,tier!=db\n"
                     "For get:\n"
                     "  -o wide|yaml|name  More columns, whole objects, or only names\n"
                     "  -w, --watch        Go on, and print each change\n"
                     "  --show-labels      Add a column of labels\n"
                     "For apply, diff and delete:\n"
                     "  -f PATH...         The objects in files, directories or - (standard input)\n"
                     "  --dry-run          Say what would change, and change nothing\n"
                     "  --skip KIND        Apply the rest without a kind that keelet does not enforce\n"
                     "  --prune -l SELECTOR  Also delete the objects with these labels that the files lack\n"
                     "  --wait             Wait until all that is applied is ready, or has finished\n"
                     "For wait:\n"
                     "  --for WHAT         condition=NAME, jsonpath={.PATH}=VALUE, create or delete\n"
                     "For rollout, whose actions are status, history, restart and undo:\n"
                     "  --to-revision N    Undo to this revision (the previous)\n"
                     "For port-forward, whose ports are [LOCAL:]REMOTE:\n"
                     "  --address IP       Listen on this address (127.0.0.1)\n"
                     "For apply, wait, rollout, delete, drain and leave:\n"
                     "  --timeout 30s      Wait no longer than this\n"
                     "  --delete-emptydir-data  Drain or leave even if a pod has an emptyDir\n"
                     "For logs:\n"
                     "  -c CONTAINER       Which container (the first)\n"
                     "  -f, --follow       Go on until the container ends\n"
                     "  -p, --previous     The run before the last restart\n"
                     "  --tail N           Only the last N lines\n"
                     "  --timestamps       Begin each line with its time\n"
                     "  --since 5m         Only the lines that are no older\n"
                     "For exec, besides -c:\n"
                     "  -i, --stdin        Pass standard input on\n"
                     "  -t, --tty          Give the command a terminal\n"
                     "For replay:\n"
                     "  --ranking NAME     keelet or kubelet\n"
                     "  --config FILE      All eviction settings, from a KubeletConfiguration\n"
                     "For advise:\n"
                     "  --patch            Print kubectl commands that apply the advice\n"
                     "  --min-watched 1h   Give no advice on less time than this (10m)\n"
                     "For check, explain, apply and delete:\n"
                     "  --policy DIR       The policy directory (/etc/keelet/policy.d)\n"
                     "  --config FILE      The daemon's KubeletConfiguration\n"
                     "  --node-memory Q    For explain: the node's memory (this machine's)\n"
                     "For small-node, whose actions are enable and disable:\n"
                     "  --dry-run          Print containerd's new configuration, and change nothing\n"
                     "For doctor:\n"
                     "  --config FILE      The KubeletConfiguration (the node's)\n"
                     "  --kubeconfig FILE  The credentials (the node's)\n"
                     "  --as-kubelet       Take only the running kubelet's flags, as keelet-kubelet would\n"
                     "\nExit status: 0 good, 1 failed, 2 misuse.\n",
                     out);
}

static int take_option(int code, Arguments *arguments) {
        const char **values[] = {
                ['n'] = &arguments->namespace,   ['c'] = &arguments->container,
                ['T'] = &arguments->tail,        ['l'] = &arguments->selector,
                ['P'] = &arguments->policy_dir,  ['C'] = &arguments->config,
                ['M'] = &arguments->node_memory, ['R'] = &arguments->ranking,
                ['N'] = &arguments->min_watched, ['S'] = &arguments->socket,
                ['K'] = &arguments->kubeconfig,  ['o'] = &arguments->output,
                ['F'] = &arguments->condition,   ['Q'] = &arguments->revision,
                ['Y'] = &arguments->address,     ['z'] = NULL,
        };
        bool *switches[] = {
                ['w'] = &arguments->watches,      ['X'] = &arguments->waits,
                ['G'] = &arguments->prunes,       ['f'] = &arguments->follow,
                ['p'] = &arguments->previous,     ['Z'] = &arguments->timestamps,
                ['i'] = &arguments->passes_input, ['t'] = &arguments->wants_tty,
                ['L'] = &arguments->show_labels,  ['D'] = &arguments->dry_run,
                ['E'] = &arguments->deletes_data, ['U'] = &arguments->as_kubelet,
                ['H'] = &arguments->wants_patch,  ['z'] = NULL,
        };
        usec_t duration;

        if (code == 'o')
                arguments->json = streq(optarg, "json");
        if (code == 'J')
                arguments->skipped_kinds =
                        ROUTE_PRINTF("%s,%s,", strempty(arguments->skipped_kinds), optarg);
        if (code == 'D' && optarg && !TEXT_IN(optarg, "client", "server"))
                return complain(EXIT_MISUSE, "--dry-run takes no value");
        if (code == 'W' && (duration_parse(optarg, &arguments->timeout) < 0 || arguments->timeout < 0))
                return complain(EXIT_MISUSE, "--timeout takes a time such as 30s or 5m");
        if (code == 'B' && (duration_parse(optarg, &arguments->since) < 0 || arguments->since <= 0))
                return complain(EXIT_MISUSE, "--since takes a time such as 30s or 5m");
        if (code == 'N' && (duration_parse(optarg, &duration) < 0 || duration < 0))
                return complain(EXIT_MISUSE, "--min-watched takes a time such as 30m or 24h");
        if (values[code])
                *values[code] = optarg;
        if (switches[code])
                *switches[code] = true;
        return EXIT_SUCCESS;
}

/* As in kubectl, "pod NAME" may also be written "pod/NAME". */
static int take_kind(const Verb *verb, Arguments *arguments) {
        char **first = arguments->operands.items,
             *name = arguments->operands.count > 0 ? strchr(*first, '/') : NULL;
        const char *word;

        if (arguments->operands.count == 0)
                return complain(EXIT_MISUSE, "usage: keelctl %s", verb->synopsis);

        word = *first;
        if (name) {
                *name = '\0';
                *first = name + 1;
        } else {
                arguments->operands.items++;
                arguments->operands.count--;
        }

        arguments->kind = kind_from_word(word);
        if (verb->run == command_get && TEXT_IN(word, "devices", "device"))
                arguments->kind = KIND_DEVICE;
        if (verb->run == command_get && TEXT_IN(word, "volumes", "volume"))
                arguments->kind = KIND_VOLUME;
        if (verb->run == command_get && streq(word, "topology"))
                arguments->kind = KIND_TOPOLOGY;
        if (verb->run == command_get && TEXT_IN(word, "images", "image"))
                arguments->kind = KIND_IMAGE;
        if (verb->run == command_get && streq(word, "all"))
                arguments->kind = KIND_ALL;
        if (arguments->kind <= KIND_POD || arguments->kind >= KIND_DEVICE ||
            (verb->run == command_get && TEXT_IN(word, "events", "event", "ev")))
                return EXIT_SUCCESS;
        return complain(
                EXIT_MISUSE,
                "unknown kind \"%s\"; use pods, deployments, replicasets, statefulsets, daemonsets, jobs, cronjobs, services, pvc, runtimeclasses, priorityclasses, limitranges, resourcequotas, configmaps, secrets, nodes, devices, volumes, images or topology",
                word);
}

static int run_verb(const Verb *verb, Arguments *arguments, const bool given[static 128]) {
        for (const struct option *option = options; option->name; option++)
                if (given[option->val] && !strchr(verb->options, option->val))
                        return complain(EXIT_MISUSE, "%s has no option --%s", verb->name, option->name);

        if (arguments->output && !arguments->json &&
            !(verb->run == command_get && TEXT_IN(arguments->output, "wide", "yaml", "name")))
                return complain(EXIT_MISUSE, "-o takes %s",
                                verb->run == command_get ? "json, yaml, wide or name" : "only json");
        if (verb->takes != TAKES_NO_KIND && !arguments->operands_are_files &&
            take_kind(verb, arguments) != EXIT_SUCCESS)
                return EXIT_MISUSE;
        if (arguments->operands.count < verb->min_operands || arguments->operands.count > verb->max_operands)
                return complain(EXIT_MISUSE, "usage: keelctl %s", verb->synopsis);
        return verb->run(arguments);
}

static int run(int argc, char **argv) {
        bool only_observer =
                access(CONTROL_SOCKET_PATH, F_OK) < 0 && access(OBSERVER_SOCKET_PATH, F_OK) == 0;
        Arguments arguments = { .socket = only_observer ? OBSERVER_SOCKET_PATH : CONTROL_SOCKET_PATH };
        bool given[128] = {};

        for (int code; (code = getopt_long(argc, argv, "o:n:Ac:l:fpitwh", options, NULL)) >= 0;) {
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
        int status;

        json_set_up();
        status = argc > 1 && streq(argv[1], "__complete")
                         ? complete(verbs, ELEMENTSOF(verbs), options, argv + 2)
                         : run(argc, argv);
        if (fflush(stdout) != 0 || ferror(stdout))
                return complain(EXIT_FAILURE, "cannot write the output: %m");
        return status;
}
