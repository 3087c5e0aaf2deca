/* SPDX-License-Identifier: GPL-2.0-or-later */
/* keelctl apply */
#include "keelctl/files/plan.h"
#include "keelctl/objects/progress.h"

static int undo_rollbacks(const Arguments *arguments, const Changes *changes) {
        FOREACH_ITEM(change, *changes) {
                const Item *item = change->item;
                _cleanup_json_ json_t *answer = NULL;

                if (!change->undoes_rollback || json_is_true(at(item->json, "spec.paused")))
                        continue;
                answer = client_post(arguments, client_object_route(item->kind, item->namespace, item->name,
                                                                    ROUTE_WORKLOAD_UNDO "?revision=file"));
                if (!answer)
                        return EXIT_FAILURE;
        }
        return EXIT_SUCCESS;
}

/* The daemon reads many changed files in batches, and until the last its objects are the old ones. */
static int wait_until_read(const Arguments *arguments, usec_t since) {
        for (;;) {
                _cleanup_json_ json_t *status = client_get(arguments, ROUTE_STATUS);

                if (!status || number_at(status, "unreadFiles") == 0)
                        return status ? EXIT_SUCCESS : EXIT_FAILURE;
                if (!client_keep_waiting(arguments, since))
                        return complain(EXIT_FAILURE, "timed out: keelet is still reading the files");
        }
}

/* Services come last, since their rules follow their pods. */
static int wait_until_ready(const Arguments *arguments, const Changes *changes) {
        usec_t since = clock_monotonic();
        int status = wait_until_read(arguments, since);

        for (int services = 0; services <= 1; services++)
                FOREACH_ITEM(change, *changes) {
                        const Item *item = change->item;

                        if (status == EXIT_SUCCESS && change->action != ACTION_DELETE &&
                            item->kind != KIND_CRON_JOB &&
                            (services ? item->kind == KIND_SERVICE : kind_runs_pods(item->kind)))
                                status = progress_wait(
                                        arguments, &(ObjectName){ item->kind, item->namespace, item->name },
                                        since, arguments->json ? stderr : stdout);
                }
        return status;
}

int command_apply(const Arguments *arguments) {
        _cleanup_(plan_done) Plan plan = PLAN_EMPTY;
        int status = plan_make(&plan, arguments);

        if (status == EXIT_SUCCESS && arguments->waits && !arguments->dry_run && !plan.review.layout.status)
                return complain(EXIT_FAILURE,
                                "--wait needs a running keelet, and no --config; nothing was changed");
        status = status ?: changes_carry_out(&plan.changes, arguments);
        plan.lock = safe_close(plan.lock);
        if (status != EXIT_SUCCESS || arguments->dry_run)
                return status;

        status = undo_rollbacks(arguments, &plan.changes);
        return status == EXIT_SUCCESS && arguments->waits ? wait_until_ready(arguments, &plan.changes)
                                                          : status;
}
