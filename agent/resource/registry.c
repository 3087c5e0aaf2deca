/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the sockets that plugins put into a directory, and asks each what it is. */
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "base/path-watch.h"
#include "resource/parts.h"

#define CALL_TIMEOUT_USEC (10 * USEC_PER_SEC)
#define DEPTH_MAX 4
#define ENTRIES_MAX 256U

static const GrpcMethod get_info = PLUGIN_METHOD("/pluginregistration.Registration/GetInfo", empty, info);
static const GrpcMethod notify =
        PLUGIN_METHOD("/pluginregistration.Registration/NotifyRegistrationStatus", verdict, empty);

/* A directory that is watched, or a socket. */
typedef struct Entry {
        Registry *registry;
        LIST_ENTRY(Entry) entries;
        char *path;
        struct stat identity;
        bool was_seen;

        PathWatch *watch;

        GrpcChannel *channel;
        GrpcCall *call;
        Timer retry;
        Backoff backoff;
} Entry;

struct Registry {
        Devices *devices;
        char *directory;
        Timer scan;
        LIST_HEAD(, Entry) entries;
        size_t n_entries;
};

static void entry_free(Entry *entry) {
        if (entry->channel)
                drivers_remove(entry->registry->devices, entry->path);
        LIST_REMOVE(entry, entries);
        entry->registry->n_entries--;
        path_watch_free(entry->watch);
        grpc_call_cancel(entry->call);
        grpc_channel_free(entry->channel);
        timer_done(&entry->retry);
        free(entry->path);
        free(entry);
}

/* A driver that crashes leaves its socket, so the end of the connection is all that tells. */
static void on_lost(void *userdata) {
        Entry *entry = userdata;

        drivers_remove(entry->registry->devices, entry->path);
        entry->call = grpc_call_cancel(entry->call);
        timer_set(&entry->retry,
                  backoff_extend_jittered(&entry->backoff, RETRY_FIRST_USEC, RECONNECT_LIMIT_USEC));
}

static void on_notified(void *userdata, const GrpcReply *reply) {
}

static int take_plugin(const Entry *entry, const Plugin__Info *info, Error *error) {
        Devices *devices = entry->registry->devices;

        if (streq(info->type, "DRAPlugin"))
                return drivers_add(devices, entry->path, info, error);
        if (!streq(info->type, "DevicePlugin"))
                return error_set(error, -EOPNOTSUPP,
                                 "keelet takes the types DRAPlugin and DevicePlugin, and not \"%s\"",
                                 info->type);

        for (size_t i = 0; i < info->n_versions; i++)
                if (streq(info->versions[i], "v1beta1"))
                        return plugins_add(devices, info->name,
                                           isempty(info->endpoint) ? entry->path : info->endpoint, error);
        return error_set(error, -EPROTONOSUPPORT, "keelet needs version v1beta1");
}

static void on_info(void *userdata, const GrpcReply *reply) {
        Plugin__Verdict verdict = PLUGIN__VERDICT__INIT;
        Entry *entry = userdata;
        Error error = {};

        if (!reply->response) {
                /* The first try may come between the plugin's bind() and listen(). */
                if (entry->backoff.delay == RETRY_FIRST_USEC)
                        log_warning("The plugin at %s does not say what it is, trying again: %s",
                                    entry->path, reply->message);
                on_lost(entry);
                return;
        }

        verdict.registered = take_plugin(entry, reply->response, &error) >= 0;
        verdict.error = error.message;
        if (verdict.registered)
                entry->backoff = (Backoff){};
        else
                log_warning("Refusing the plugin at %s: %s.", entry->path, error.message);
        (void) grpc_call(entry->channel, &notify, &verdict, CALL_TIMEOUT_USEC, on_notified, entry,
                         &entry->call);
}

static void ask(void *userdata) {
        Entry *entry = userdata;

        if (grpc_call(entry->channel, &get_info, &(Plugin__Empty) PLUGIN__EMPTY__INIT, CALL_TIMEOUT_USEC,
                      on_info, entry, &entry->call) < 0)
                on_lost(entry);
}

/* Later, because a scan may free the watch that calls. */
static void on_directory_change(void *userdata) {
        timer_set(&((Registry *) userdata)->scan, 0);
}

static int entry_start(Entry *entry) {
        sd_event *event = entry->registry->devices->event;
        int r;

        if (S_ISDIR(entry->identity.st_mode))
                return path_watch_new(event, entry->path, on_directory_change, entry->registry,
                                      &entry->watch);

        entry->channel = grpc_channel_new(event, on_lost, entry);
        r = entry->channel ? grpc_channel_set_path(entry->channel, entry->path)
                                     ?: timer_init(&entry->retry, event, ask, entry)
                           : -ENOMEM;
        if (r >= 0)
                ask(entry);
        return r;
}

/* Inode numbers are reused at once. A socket's time of modification is that of its making. */
static bool is_same(const struct stat *a, const struct stat *b) {
        return a->st_mode >> 12 == b->st_mode >> 12 &&
               (S_ISDIR(a->st_mode) ||
                (a->st_ino == b->st_ino && memcmp(&a->st_mtim, &b->st_mtim, sizeof(a->st_mtim)) == 0));
}

static int note(Registry *registry, const char *path, const struct stat *st) {
        Entry *entry;
        int r;

        LIST_FOREACH(entry, &registry->entries, entries)
                if (streq(entry->path, path))
                        break;
        if (entry && is_same(&entry->identity, st)) {
                entry->was_seen = true;
                return 0;
        }
        if (entry)
                entry_free(entry);
        if (registry->n_entries == ENTRIES_MAX)
                return -EMFILE;

        entry = malloc(sizeof(Entry));
        if (!entry)
                return -ENOMEM;
        *entry = (Entry){ registry, .identity = *st, .was_seen = true };
        LIST_INSERT_HEAD(&registry->entries, entry, entries);
        registry->n_entries++;
        r = text_replace(&entry->path, path) ?: entry_start(entry);
        if (r < 0)
                entry_free(entry);
        return r;
}

static void visit(Registry *registry, const char *path, const struct stat *st, int depth) {
        _cleanup_(names_done) Names names = {};
        int r = note(registry, path, st);

        if (r >= 0 && S_ISDIR(st->st_mode) && depth < DEPTH_MAX)
                r = directory_list(path, &names);
        if (r < 0)
                log_warning_errno(r, "Cannot look for a plugin at %s: %m", path);

        FOREACH_ITEM(name, names) {
                _cleanup_free_ char *below = text_printf("%s/%s", path, *name);
                struct stat own;

                if (below && stat(below, &own) == 0 && (S_ISDIR(own.st_mode) || S_ISSOCK(own.st_mode)))
                        visit(registry, below, &own, depth + 1);
        }
}

static void drop_unseen(Registry *registry) {
        for (Entry *entry = LIST_FIRST(&registry->entries), *next; entry; entry = next) {
                next = LIST_NEXT(entry, entries);
                if (entry->was_seen)
                        entry->was_seen = false;
                else
                        entry_free(entry);
        }
}

static void scan(void *userdata) {
        Registry *registry = userdata;

        /* Its watch also tells when it comes back. */
        visit(registry, registry->directory, &(struct stat){ .st_mode = S_IFDIR }, 0);
        drop_unseen(registry);
}

Registry *registry_free(Registry *registry) {
        if (!registry)
                return NULL;

        drop_unseen(registry);
        timer_done(&registry->scan);
        free(registry->directory);
        free(registry);
        return NULL;
}

int registry_new(Devices *devices, const char *directory, Registry **ret) {
        Registry *registry = *ret = calloc(1, sizeof(Registry));
        int r;

        if (!registry)
                return -ENOMEM;
        registry->devices = devices;
        r = text_replace(&registry->directory, directory)
                    ?: timer_init(&registry->scan, devices->event, scan, registry);
        if (r < 0)
                return r;

        r = directory_make(directory, 0750);
        if (r < 0)
                log_warning_errno(r, "Cannot create %s, where drivers register: %m", directory);
        scan(registry);
        return 0;
}
