/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "keelctl/files/changes.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "api/pod/spec.h"
#include "keelctl/output.h"

#define LOCK_TIMEOUT_USEC (10 * USEC_PER_SEC)

static const char *const outcomes[] = {
        [ACTION_KEEP] = "unchanged",
        [ACTION_CREATE] = "created",
        [ACTION_REPLACE] = "configured",
        [ACTION_DELETE] = "deleted",
};

void changes_done(Changes *changes) {
        FOREACH_ITEM(change, *changes) {
                if (change->staged)
                        (void) unlink(change->staged);
                free(change->staged);
                free(change->target);
                free(change->path);
                free(change->text);
                json_decref(change->lost_volumes);
        }
        free(changes->items);
}

static int open_directory(const char *path) {
        return path ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -EBADF;
}

/* Other users can lock these directories too, and must not be able to block root for good. */
int changes_lock(const Layout *layout) {
        usec_t deadline = clock_monotonic() + LOCK_TIMEOUT_USEC;
        int fd = open_directory(layout->manifest_path);

        if (fd < 0)
                fd = open_directory(layout->policy_path);
        while (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
                if (clock_monotonic() >= deadline) {
                        say_to(stderr,
                               "warning: another process keeps the directory locked; going on without the lock");
                        break;
                }
                (void) usleep(100 * USEC_PER_MSEC);
        }
        return fd;
}

Change *changes_add(Changes *changes, Action action, const Item *item, const char *path) {
        Change *change = exit_if_null(ARRAY_APPEND(*changes));

        *change = (Change){ action, item, exit_if_null(strdup(path)) };
        return change;
}

static FilePath directory_of(const char *path) {
        const char *slash = strrchr(path, '/');

        return slash ? file_path("%.*s/", (int) (slash - path), path) : file_path("./");
}

/* A pod's environment often holds secrets too. Policy is left readable, for "keelctl explain". */
static mode_t mode_for(const Change *change, const struct stat *before) {
        if (change->item->kind == KIND_SECRET)
                return 0600;
        return before ? before->st_mode & 0777 : kind_runs_pods(change->item->kind) ? 0600 : 0644;
}

/* The daemon does not read names that start with a dot. */
static int stage(Change *change, size_t number) {
        bool replaces = change->action == ACTION_REPLACE;
        _cleanup_free_ char *staged = NULL;
        FilePath directory;
        struct stat before;
        int r;

        change->target = replaces ? realpath(change->path, NULL) : strdup(change->path);
        if (!change->target || (replaces && stat(change->target, &before) < 0))
                return negative_errno();

        directory = directory_of(change->target);
        staged = text_printf("%s.keelctl-%i-%zu", directory.text, getpid(), number);
        if (!staged)
                return -ENOMEM;

        (void) unlink(staged);
        r = directory_make(directory.text, 0755)
                    ?: file_create(staged, change->text, strlen(change->text),
                                   mode_for(change, replaces ? &before : NULL), /* durable= */ true);
        if (r < 0)
                return r;
        change->staged = TAKE_PTR(staged);
        if (replaces && geteuid() == 0 && chown(change->staged, before.st_uid, before.st_gid) < 0)
                return negative_errno();
        return 0;
}

static int commit(Change *change) {
        _cleanup_close_ int fd = open_directory(directory_of(change->target ?: change->path).text);

        if (change->action == ACTION_KEEP || origin_is_url(change->path))
                return 0;
        /* The objects of one file are deleted together, so the file may be gone already. */
        if (change->staged ? rename(change->staged, change->target) < 0
                           : unlink(change->path) < 0 && errno != ENOENT)
                return negative_errno();

        free(TAKE_PTR(change->staged));
        (void) fsync(fd);
        return 0;
}

static int explain_failure(const Change *change, int code, const char *consequence) {
        return complain(EXIT_FAILURE, "cannot change %s: %s; %s%s", change->path, strerror(-code),
                        consequence, code == -EACCES ? "; run this as root" : "");
}

const char *change_outcome(const Change *change) {
        return outcomes[change->undoes_rollback ? ACTION_REPLACE : change->action];
}

json_t *change_to_json(const Change *change) {
        const Item *item = change->item;

        return json_build((JsonMembers){
                { "kind", json_string(kind_names[item->kind].kind) },
                { "namespace", isempty(item->namespace) ? NULL : json_string(item->namespace) },
                { "name", json_string(item->name) },
                { "outcome", json_string(change_outcome(change)) },
                { "file", json_text(change->path) },
                { "replacesPod", change->replaces_pod ? json_true() : NULL },
                { "resizesPod", change->resizes_pod ? json_true() : NULL },
                { "deletedEmptyDirs", json_incref(change->lost_volumes) },
        });
}

static void warn_of_replacement(const Change *change) {
        FieldPath label = item_label(change->item);

        say_to(stderr, "warning: %s has another spec, so a new pod replaces it once that can start",
               label.text);
        FOREACH_JSON(name, change->lost_volumes)
                say_to(stderr, "warning: %s then loses the data in its emptyDir \"%s\"", label.text,
                       strempty(json_string_value(name)));
}

/* Policy, Services and claims are created before pods and deleted after them, so the daemon never sees a pod
 * without them. */
static bool goes_first(const Change *change) {
        return kind_runs_pods(change->item->kind) == (change->action == ACTION_DELETE);
}

int changes_carry_out(Changes *changes, const Arguments *arguments) {
        _cleanup_json_ json_t *done = json_array(), *result = NULL;
        int r;

        FOREACH_ITEM(change, *changes) {
                r = change->text && !arguments->dry_run ? stage(change, (size_t) (change - changes->items))
                                                        : 0;
                if (r < 0)
                        return explain_failure(change, r, "nothing was changed");
        }

        for (int first = 1; first >= 0; first--)
                FOREACH_ITEM(change, *changes) {
                        if (goes_first(change) != first)
                                continue;
                        r = arguments->dry_run ? 0 : commit(change);
                        if (r < 0)
                                return explain_failure(change, r, "the rest was left as it is");
                        json_append(&done, change_to_json(change));
                        if (!arguments->json && change->replaces_pod)
                                warn_of_replacement(change);
                        if (change->action == ACTION_DELETE && change->item->kind == KIND_CLAIM &&
                            (arguments->operands_are_files || arguments->prunes))
                                say_to(stderr,
                                       "warning: the data of %s stays; to remove it: keelctl delete pvc -n %s %s",
                                       item_label(change->item).text, change->item->namespace,
                                       change->item->name);
                        if (!arguments->json)
                                say("%s %s%s: %s", item_label(change->item).text, change_outcome(change),
                                    arguments->dry_run ? " (dry run)" : "", change->path);
                }

        result = json_pack("{s:O}", "changes", done);
        return arguments->json ? print_json(result) : EXIT_SUCCESS;
}
