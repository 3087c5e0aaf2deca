/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/path-watch.h"

#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text-map.h"
#include "base/text.h"

/* Long enough to span an editor's rename, create and write. */
#define SETTLE_USEC (50 * USEC_PER_MSEC)
#define SETTLE_LIMIT_USEC USEC_PER_SEC
#define RETRY_USEC (20 * USEC_PER_SEC)
#define LINKS_MAX 8

#define ENTRY_EVENTS (IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO | IN_DELETE_SELF | IN_MOVE_SELF)
#define CONTENT_EVENTS (ENTRY_EVENTS | IN_CLOSE_WRITE | IN_ATTRIB)

struct PathWatch {
        char *path;
        Callback handler;
        PathWriteHandler on_write; /* may be NULL */
        void *userdata;

        int inotify_fd;
        sd_event_source *inotify_source;
        Timer settle, retry;
        usec_t burst_began;

        /* The inotify events that count. "WD/ENTRY" stands for one component of the path or of a link's
         * target, and "WD/" for every event of that watch descriptor. */
        TextMap interests;

        int mounts_fd;
        sd_event_source *mounts_source;
        struct stat seen; /* the path's status when the watches were last added */
};

/* An empty entry stands for every entry of the directory. */
static int add_interest(PathWatch *watch, const char *path, const char *entry) {
        int wd = inotify_add_watch(watch->inotify_fd, path,
                                   IN_MASK_ADD |
                                           (isempty(entry) ? CONTENT_EVENTS : ENTRY_EVENTS | IN_ONLYDIR));
        char key[NAME_MAX + 16];

        if (wd < 0)
                return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? 0 : negative_errno();
        (void) TEXT_FORMAT(key, "%i/%s", wd, entry);
        return text_map_add(&watch->interests, key, watch);
}

static bool is_of_interest(const PathWatch *watch, const struct inotify_event *event) {
        char any[16], named[NAME_MAX + 16];

        (void) TEXT_FORMAT(any, "%i/", event->wd);
        (void) TEXT_FORMAT(named, "%i/%s", event->wd, event->len > 0 ? event->name : "");
        return (event->mask & IN_Q_OVERFLOW) || text_map_get(&watch->interests, any) ||
               text_map_get(&watch->interests, named);
}

/* Watches each existing component of a path that may be relative to "from", following symbolic links. A
 * change to any component can give the path other content. */
static int watch_components(PathWatch *watch, const char *from, const char *rest, int links_left) {
        char directory[PATH_MAX], path[PATH_MAX], target[PATH_MAX];
        int r = TEXT_FORMAT(directory, "%s", rest[0] == '/' ? "" : from);

        for (size_t length; r >= 0 && (length = strcspn(rest += strspn(rest, "/"), "/")) > 0;
             rest += length) {
                ssize_t target_length;

                r = TEXT_FORMAT(path, "%s/%.*s", directory, (int) length, rest)
                            ?: add_interest(watch, isempty(directory) ? "/" : directory,
                                            strrchr(path, '/') + 1);
                target_length = r >= 0 && links_left > 0 ? readlink(path, target, sizeof(target) - 1) : -1;
                if (target_length > 0) {
                        target[target_length] = '\0';
                        r = watch_components(watch, directory, target, links_left - 1);
                }
                (void) TEXT_FORMAT(directory, "%s", path);
        }
        return r;
}

/* An edit to a link's target shows no event in the link's directory. */
static int watch_link_targets(PathWatch *watch) {
        _cleanup_(names_done) Names names = {};
        int result = directory_list_links(watch->path, &names);

        FOREACH_ITEM(name, names) {
                FilePath path = file_path("%s/%s", watch->path, *name);
                struct stat st;

                if (lstat(path.text, &st) == 0 && S_ISLNK(st.st_mode))
                        result = watch_components(watch, watch->path, *name, LINKS_MAX) ?: add_interest(watch, path.text, "") ?: result;
        }
        return result == -ENOTDIR || result == -ELOOP ? 0 : result;
}

/* Zeroed if the path does not exist. */
static struct stat stat_path(const PathWatch *watch) {
        struct stat st;

        return stat(watch->path, &st) < 0 ? (struct stat){} : st;
}

/* Adding a watch twice changes nothing, and the kernel drops those of deleted files. */
static void add_watches(PathWatch *watch) {
        int r;

        text_map_done(&watch->interests);
        watch->seen = stat_path(watch);
        r = watch_components(watch, ".", watch->path, LINKS_MAX);
        r = add_interest(watch, watch->path, "") ?: watch_link_targets(watch) ?: r;
        if (r < 0)
                log_warning_errno(r, "Cannot watch %s, polling it instead: %m", watch->path);
        timer_set_after(&watch->retry, r < 0 ? RETRY_USEC : USEC_INFINITY);
}

static void on_settled(void *userdata) {
        PathWatch *watch = userdata;

        add_watches(watch);
        watch->handler(watch->userdata);
}

/* Waits for quiet, or a scan could fall between a file's removal and its return, and stop its pod. */
static void schedule_handler(PathWatch *watch) {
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

                if (is_of_interest(watch, event))
                        schedule_handler(watch);
                if (watch->on_write && (event->mask & (IN_CLOSE_WRITE | IN_Q_OVERFLOW)))
                        watch->on_write(watch->userdata, event->len > 0 ? event->name : NULL);
                offset += (ssize_t) (sizeof(*event) + event->len);
        }
        return 0;
}

/* inotify tells nothing of a file system that is mounted over the path. */
static int on_mounts(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        PathWatch *watch = userdata;
        struct stat now = stat_path(watch);

        if (now.st_dev != watch->seen.st_dev || now.st_ino != watch->seen.st_ino)
                schedule_handler(watch);
        return 0;
}

int path_watch_follow_mounts(PathWatch *watch) {
        watch->mounts_fd = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
        if (watch->mounts_fd < 0)
                return negative_errno();
        return sd_event_add_io(sd_event_source_get_event(watch->inotify_source), &watch->mounts_source,
                               watch->mounts_fd, EPOLLIN | EPOLLET, on_mounts, watch);
}

void path_watch_set_write_handler(PathWatch *watch, PathWriteHandler handler) {
        watch->on_write = handler;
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
        sd_event_source_disable_unref(watch->mounts_source);
        safe_close(watch->mounts_fd);
        text_map_done(&watch->interests);
        free(watch->path);
        return mfree(watch);
}
DEFINE_CLEANUP(PathWatch *, path_watch_free)

int path_watch_new(sd_event *event, const char *path, Callback handler, void *userdata, PathWatch **ret) {
        _cleanup_(path_watch_freep) PathWatch *watch =
                NEW(PathWatch, .handler = handler, .userdata = userdata,
                    .inotify_fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK), .mounts_fd = -EBADF);
        int r;

        if (!watch)
                return -ENOMEM;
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

        add_watches(watch);
        *ret = TAKE_PTR(watch);
        return 0;
}
