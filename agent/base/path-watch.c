/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/path-watch.h"

#include <sys/inotify.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

/* Long enough to span an editor's rename, create and write. */
#define SETTLE_USEC (50 * USEC_PER_MSEC)
#define SETTLE_LIMIT_USEC USEC_PER_SEC
#define RETRY_USEC (20 * USEC_PER_SEC)

#define ENTRY_EVENTS (IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO | IN_DELETE_SELF | IN_MOVE_SELF)
#define CONTENT_EVENTS (ENTRY_EVENTS | IN_CLOSE_WRITE | IN_ATTRIB)

struct PathWatch {
        char *path;
        TimerHandler handler;
        void *userdata;

        int inotify_fd;
        sd_event_source *inotify_source;
        Timer settle, retry;
        usec_t burst_began;

        /* The nearest directory above the path that exists, and the entry in it that leads to the path. */
        int ancestor_wd;
        char ancestor_entry[NAME_MAX + 1];
};

static int watch_ancestor(PathWatch *watch) {
        char ancestor[PATH_MAX];
        int r = TEXT_FORMAT(ancestor, "%s", watch->path);

        for (char *slash; r >= 0 && (slash = strrchr(ancestor, '/'));) {
                *slash = '\0';
                if (slash[1] == '\0')
                        continue;

                (void) TEXT_FORMAT(watch->ancestor_entry, "%s", slash + 1);
                watch->ancestor_wd = inotify_add_watch(watch->inotify_fd, isempty(ancestor) ? "/" : ancestor,
                                                       ENTRY_EVENTS | IN_ONLYDIR);
                if (watch->ancestor_wd >= 0)
                        return 0;
                if (errno != ENOENT && errno != ENOTDIR)
                        return negative_errno();
        }
        return r;
}

static int watch_content(PathWatch *watch, const char *path) {
        return inotify_add_watch(watch->inotify_fd, path, CONTENT_EVENTS) < 0 ? negative_errno() : 0;
}

/* An edit to a link's target shows no event in the link's directory. */
static int watch_link_targets(PathWatch *watch) {
        _cleanup_(names_done) Names names = {};
        int result = directory_list(watch->path, &names);

        FOREACH_ITEM(name, names) {
                char path[PATH_MAX];
                struct stat st;

                if (TEXT_FORMAT(path, "%s/%s", watch->path, *name) >= 0 && lstat(path, &st) == 0 &&
                    S_ISLNK(st.st_mode))
                        result = watch_content(watch, path) ?: result;
        }
        return result == -ENOTDIR ? 0 : result;
}

/* Adding a watch twice changes nothing, and the kernel drops those of deleted files. */
static void arm(PathWatch *watch) {
        struct stat st;
        int r = watch_ancestor(watch);

        if (r >= 0 && lstat(watch->path, &st) == 0)
                r = watch_content(watch, watch->path) ?: watch_link_targets(watch);

        /* ENOENT is a dangling link, which cannot be watched. */
        if (r < 0 && r != -ENOENT)
                log_warning_errno(r, "Cannot watch %s, polling it instead: %m", watch->path);
        timer_set_after(&watch->retry, r < 0 ? RETRY_USEC : USEC_INFINITY);
}

static void on_settled(void *userdata) {
        PathWatch *watch = userdata;

        arm(watch);
        watch->handler(watch->userdata);
}

/* Waits for quiet, or a scan could fall between a file's removal and its return, and stop its pod. */
static void note_change(PathWatch *watch) {
        usec_t now = clock_monotonic();

        if (!timer_is_set(&watch->settle))
                watch->burst_began = now;
        timer_set(&watch->settle, MIN(now + SETTLE_USEC, watch->burst_began + SETTLE_LIMIT_USEC));
}

static int on_inotify(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        char buffer[4096] __attribute__((aligned(__alignof__(struct inotify_event))));
        ssize_t size = read(fd, buffer, sizeof(buffer));
        PathWatch *watch = userdata;

        for (ssize_t offset = 0; offset < size;) {
                const struct inotify_event *event = (const struct inotify_event *) (buffer + offset);
                bool is_sibling = event->wd == watch->ancestor_wd && event->len > 0 &&
                                  !streq(event->name, watch->ancestor_entry);

                if (!is_sibling)
                        note_change(watch);
                offset += (ssize_t) (sizeof(*event) + event->len);
        }
        return 0;
}

void path_watch_flush(PathWatch *watch) {
        (void) on_inotify(watch->inotify_source, watch->inotify_fd, EPOLLIN, watch);
        if (timer_is_set(&watch->settle)) {
                timer_set(&watch->settle, USEC_INFINITY);
                on_settled(watch);
        }
}

PathWatch *path_watch_free(PathWatch *watch) {
        if (!watch)
                return NULL;

        timer_done(&watch->settle);
        timer_done(&watch->retry);
        sd_event_source_disable_unref(watch->inotify_source);
        safe_close(watch->inotify_fd);
        free(watch->path);
        free(watch);
        return NULL;
}
DEFINE_CLEANUP(PathWatch *, path_watch_free)

int path_watch_new(sd_event *event, const char *path, TimerHandler handler, void *userdata,
                   PathWatch **ret) {
        _cleanup_(path_watch_freep) PathWatch *watch = malloc(sizeof(PathWatch));
        int r;

        if (!watch)
                return -ENOMEM;
        *watch = (PathWatch){
                .handler = handler,
                .userdata = userdata,
                .inotify_fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK),
        };
        if (watch->inotify_fd < 0)
                return negative_errno();

        r = text_replace(&watch->path, path);
        if (r >= 0)
                r = timer_init(&watch->settle, event, on_settled, watch);
        if (r >= 0)
                r = timer_init(&watch->retry, event, on_settled, watch);
        if (r >= 0)
                r = sd_event_add_io(event, &watch->inotify_source, watch->inotify_fd, EPOLLIN, on_inotify,
                                    watch);
        if (r < 0)
                return r;

        arm(watch);
        *ret = TAKE_PTR(watch);
        return 0;
}
