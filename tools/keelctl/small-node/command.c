/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl small-node: adds the handler of cri/small-node.h to containerd, or removes it. It needs
 * no daemon. */
#include <signal.h>
#include <sys/stat.h>

#include "base/child-process.h"
#include "base/log.h"
#include "cri/runtime.h"
#include "keelctl/event-loop.h"
#include "keelctl/keelctl.h"
#include "keelctl/output.h"
#include "keelctl/small-node/containerd-config.h"

#define CONFIG_FILE "/etc/containerd/config.toml"
#define TIMEOUT_USEC (5 * USEC_PER_MINUTE)

typedef struct Context {
        Arena arena;
        sd_event *event;
        Runtime *runtime;
        Error error;

        char *path, *text; /* of containerd's configuration; the path has no symbolic link */
        mode_t mode;
        char *draft; /* the path of a file beside it, where its relative imports still work */

        const char *output; /* of the last program; NULL if that failed */

        /* The pods that run with the handler, each after a space; NULL if that is unknown. */
        const char *users;

        bool lacks_stats_period; /* even in the new configuration */
} Context;

static void context_done(Context *c) {
        if (c->draft)
                (void) unlink(c->draft);
        runtime_free(c->runtime);
        sd_event_unref(c->event);
        free(c->path);
        free(c->text);
        arena_done(&c->arena);
}

static void on_program_exit(void *userdata, const char *output, size_t size, const Error *error) {
        Context *c = userdata;

        if (output)
                c->output = exit_if_null(arena_printf(&c->arena, "%.*s", (int) size, output));
        else
                c->error = *error;
}

/* Takes over the arguments. Returns the program's output, or NULL. */
static const char *run_program(Context *c, const char *title, json_t *arguments) {
        ChildCommand command = { .arguments = arguments, .timeout = TIMEOUT_USEC };
        ChildProcess *child = NULL;

        c->output = NULL;
        if (child_process_start(c->event, &command, on_program_exit, c, &child, &c->error) >= 0)
                while (child && sd_event_run(c->event, UINT64_MAX) >= 0)
                        ;
        child_process_cancel(child);
        json_decref(arguments);

        if (!c->output) {
                Error cause = c->error;

                error_format(&c->error, 0, "\"%s\" %s", title, cause.message);
        }
        return c->output;
}

static int connect_to_containerd(Context *c) {
        usec_t deadline = clock_monotonic() + TIMEOUT_USEC;
        bool has_restarted = c->runtime;
        int r;

        c->runtime = runtime_free(c->runtime);
        r = runtime_new(c->event, "unix://" CONTAINERD_SOCKET, NULL, NULL, &c->runtime);
        if (r < 0)
                return error_set(&c->error, r, "cannot connect to containerd: %m");

        /* A containerd that has just started refuses calls until it has found its containers again. */
        while (!c->runtime->ready && (has_restarted || !c->runtime->problem) &&
               run_until(c->event, deadline))
                ;
        return c->runtime->ready ? 0
                                 : error_set(&c->error, -ENOTCONN, "%s",
                                             c->runtime->problem ?: "containerd gives no answer");
}

static int read_config(Context *c) {
        struct stat status = { .st_mode = 0644 };
        int r;

        c->path = realpath(CONFIG_FILE, NULL) ?: exit_if_null(strdup(CONFIG_FILE));
        r = file_read(c->path, MIB, &c->text, NULL);
        if (r == -ENOENT) {
                c->text = exit_if_null(strdup("version = 2\n"));
                r = directory_make("/etc/containerd", 0755);
        } else if (r >= 0 && stat(c->path, &status) < 0)
                r = negative_errno();
        if (r < 0)
                return error_set(&c->error, r, "cannot read it: %m");

        c->mode = status.st_mode & 0777;
        c->draft = exit_if_null(arena_printf(&c->arena, "%s.keelctl", c->path));
        return 0;
}

static int write_draft(Context *c, const char *text) {
        int r;

        (void) unlink(c->draft);
        r = file_create(c->draft, text, strlen(text), c->mode, /* durable= */ true);
        return r < 0 ? error_set(&c->error, r, "cannot write %s: %m", c->draft) : 0;
}

/* What containerd makes of a configuration. NULL on failure, or if the text is NULL. */
static const char *dump(Context *c, const char *text) {
        if (!text || write_draft(c, text) < 0)
                return NULL;
        return run_program(
                c, "containerd config dump",
                json_pack("[s, s, s, s, s]", "containerd", "--config", c->draft, "config", "dump"));
}

/* keelet uses none of containerd's CPU statistics, and collecting them each second costs more than the rest
 * of an idle node. A period that the operator has set stays. So does the text, if containerd rejects the
 * edit. before is the dump of the text. */
static const char *add_hourly_stats(Context *c, const char *text, const char *before) {
        const char *edited, *after;

        if (!containerd_dump_lacks_stats_period(&c->arena, before))
                return text;

        edited = containerd_config_add_hourly_stats(&c->arena, text);
        after = dump(c, edited);
        c->lacks_stats_period = !after || containerd_dump_lacks_stats_period(&c->arena, after) ||
                                containerd_dump_find_lost(&c->arena, before, after);
        return c->lacks_stats_period ? text : edited;
}

/* containerd itself confirms that the result keeps every setting. NULL on failure. */
static const char *add_small_node(Context *c, const char *text) {
        const char *before = dump(c, text);

        for (bool has_default = false; before && text; has_default = true) {
                const char *edited = containerd_config_add_handler(&c->arena, text, before, &c->error),
                           *after = dump(c, edited),
                           *lost = after ? containerd_dump_find_lost(&c->arena, before, after) : NULL;

                if (!lost)
                        return after ? add_hourly_stats(c, edited, after) : NULL;
                if (has_default) {
                        error_format(&c->error, 0, "adding a handler would change the setting %s", lost);
                        return NULL;
                }
                text = containerd_config_add_default(&c->arena, text, before, &c->error);
        }
        return NULL;
}

static void on_sandboxes_listed(void *userdata, const GrpcReply *reply) {
        const Cri__ListPodSandboxResponse *response = reply->response;
        Context *c = userdata;

        if (!response) {
                error_format(&c->error, 0, "cannot list the pods: %s", reply->message);
                return;
        }

        c->users = "";
        for (size_t i = 0; i < response->n_items; i++) {
                const Cri__PodSandbox *sandbox = response->items[i];

                if (sandbox->state == CRI__POD_SANDBOX_STATE__SANDBOX_READY && sandbox->metadata &&
                    streq(sandbox->runtime_handler, SMALL_NODE_HANDLER))
                        c->users = exit_if_null(arena_printf(&c->arena, "%s %s/%s", c->users,
                                                             sandbox->metadata->namespace_,
                                                             sandbox->metadata->name));
        }
}

static int find_users(Context *c) {
        Cri__ListPodSandboxRequest request = CRI__LIST_POD_SANDBOX_REQUEST__INIT;
        GrpcCall *call = NULL;

        error_format(&c->error, 0, "cannot list the pods");
        if (grpc_call(c->runtime->channel, &cri_list_sandboxes, &request, TIMEOUT_USEC, on_sandboxes_listed,
                      c, &call) >= 0)
                while (call && sd_event_run(c->event, UINT64_MAX) >= 0)
                        ;
        grpc_call_cancel(call);
        return c->users ? 0 : -EIO;
}

static int install_and_restart(Context *c, const char *text) {
        int r = write_draft(c, text);

        if (r < 0)
                return r;
        if (rename(c->draft, c->path) < 0)
                return error_set(&c->error, negative_errno(), "cannot replace it: %m");
        if (!run_program(c, "systemctl restart containerd",
                         json_pack("[s, s, s]", "systemctl", "restart", "containerd")))
                return -EIO;
        return connect_to_containerd(c);
}

/* Puts the old configuration back unless containerd then has the wanted state. */
static int change_config(Context *c, const char *text, SmallNodeState wanted) {
        int r = install_and_restart(c, text);
        Error cause;

        if (r >= 0 && c->runtime->small_node == wanted)
                return 0;

        if (r < 0)
                cause = c->error;
        else if (c->runtime->small_node == SMALL_NODE_MISMATCHED && wanted == SMALL_NODE_ON)
                error_format(&cause, 0, "the new handler lacks a setting or a feature of the default one");
        else
                error_format(
                        &cause, 0,
                        "the change had no effect; check that containerd reads this file, and that no import replaces its handlers");
        r = install_and_restart(c, c->text);
        return error_set(&c->error, -EIO, "%s. %s", cause.message,
                         r < 0 ? "Going back failed too; see: systemctl status containerd"
                               : "The file is as it was");
}

/* A pod could start with the handler between the listing of its users and its removal. So new pods must stop
 * getting the handler before that listing. */
static int stop_sharing(Context *c) {
        const char *text = containerd_config_stop_sharing(&c->arena, c->text);
        int r = change_config(c, text, SMALL_NODE_OFF);

        if (r >= 0 && text != c->text && text_replace(&c->text, text) < 0)
                return error_set(&c->error, -ENOMEM, "%m");
        return r;
}

static int run(Context *c, SmallNodeState wanted, bool dry_run) {
        const char *text;
        int r = sd_event_new(&c->event);

        if (r < 0)
                return error_set(&c->error, r, "%m");
        r = connect_to_containerd(c) ?: read_config(c);
        if (r < 0)
                return r;

        text = containerd_config_remove_small_node(&c->arena, c->text);
        if (!text)
                return error_set(&c->error, -EBADMSG,
                                 "only one of keelctl's BEGIN and END comments is left; put the other back");
        if (wanted == SMALL_NODE_ON && !(text = add_small_node(c, text)))
                return -EINVAL;
        if (wanted == SMALL_NODE_OFF && c->runtime->small_node == SMALL_NODE_ON && !dry_run &&
            (r = stop_sharing(c)) < 0)
                return r;
        if (wanted == SMALL_NODE_OFF && (r = find_users(c)) < 0)
                return r;
        if (!isempty(c->users))
                text = containerd_config_stop_sharing(&c->arena, c->text);

        if (dry_run) {
                (void) fputs(text, stdout);
                return 0;
        }
        if (!streq(text, c->text) || c->runtime->small_node != wanted)
                r = change_config(c, text, wanted);
        if (r < 0)
                return r;

        if (wanted == SMALL_NODE_ON)
                say("New pods share a shim with the others of their namespace. Running pods stay as they are.");
        else
                say("New pods get a shim of their own.");
        if (c->lacks_stats_period)
                say("containerd still collects CPU statistics every second. To save that time, set stats_collect_period = \"1h\" for io.containerd.cri.v1.runtime in " CONFIG_FILE
                    ", and restart containerd.");
        if (!isempty(c->users))
                say("Run this again once these pods, which keep their shared shim, have been replaced:%s",
                    c->users);
        return 0;
}

int command_small_node(const Arguments *arguments) {
        const char *action = arguments->operands.items[0];
        _cleanup_(context_done) Context context = {};

        if (!TEXT_IN(action, "enable", "disable"))
                return complain(EXIT_MISUSE, "usage: keelctl small-node enable|disable");
        if (geteuid() != 0)
                return complain(EXIT_FAILURE, "only root may change " CONFIG_FILE "; run this with sudo");

        log_open(LOG_CRIT);
        (void) signal(SIGPIPE, SIG_IGN);

        if (run(&context, streq(action, "enable") ? SMALL_NODE_ON : SMALL_NODE_OFF, arguments->dry_run) < 0)
                return complain(EXIT_FAILURE, "cannot change " CONFIG_FILE ": %s", context.error.message);
        return EXIT_SUCCESS;
}
