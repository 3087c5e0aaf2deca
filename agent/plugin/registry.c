/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/registry.h"

#include <sys/stat.h>

#include "base/backoff.h"
#include "base/file.h"
#include "base/log.h"
#include "base/path-watch.h"
#include "base/text.h"

#define CALL_TIMEOUT_USEC (10 * USEC_PER_SEC)
#define DEPTH_MAX 4
#define ENTRIES_MAX 256U

static const GrpcMethod get_info =
        PLUGIN_METHOD("/pluginregistration.Registration/GetInfo", empty, plugin_info);
static const GrpcMethod notify = PLUGIN_METHOD("/pluginregistration.Registration/NotifyRegistrationStatus",
                                               registration_status, empty);

/* A watched directory, or a plugin's socket. */
typedef struct Entry {
        PluginRegistry *registry;
        LIST_ENTRY(Entry) entries;
        char *path;
        struct stat identity;
        bool was_seen; /* by the current scan */

        PathWatch *watch; /* of a directory; the rest is for a socket */

        GrpcChannel *channel;
        GrpcCall *call;
        Timer retry;
        Backoff backoff;
        PluginHandler handler; /* zeroed unless the plugin is registered */
} Entry;

struct PluginRegistry {
        sd_event *event;
        char *directory;
        Timer scan;
        ARRAY(PluginHandler) handlers;
        LIST_HEAD(, Entry) entries;
        size_t n_entries;
};

static void deregister_plugin(Entry *entry) {
        if (entry->handler.remove)
                entry->handler.remove(entry->handler.userdata, entry->path);
        entry->handler = (PluginHandler){};
}

static void entry_free(Entry *entry) {
        deregister_plugin(entry);
        LIST_REMOVE(entry, entries);
        entry->registry->n_entries--;
        path_watch_free(entry->watch);
        grpc_call_cancel(entry->call);
        grpc_channel_free(entry->channel);
        timer_done(&entry->retry);
        free(entry->path);
        free(entry);
}

/* A plugin that crashes leaves its socket behind, so only the lost connection shows that it has gone. */
static void on_lost(void *userdata) {
        Entry *entry = userdata;

        deregister_plugin(entry);
        entry->call = grpc_call_cancel(entry->call);
        timer_set(&entry->retry, backoff_extend_jittered(&entry->backoff, PLUGIN_RETRY_FIRST_USEC,
                                                         PLUGIN_RECONNECT_LIMIT_USEC));
}

static void on_notified(void *userdata, const GrpcReply *reply) {
}

static int register_plugin(Entry *entry, const Plugin__PluginInfo *info, Error *error) {
        char types[128] = "";

        FOREACH_ITEM(handler, entry->registry->handlers) {
                if (streq(handler->type, info->type)) {
                        int r = handler->add(handler->userdata, entry->path,
                                             isempty(info->endpoint) ? entry->path : info->endpoint, info,
                                             error);

                        if (r >= 0)
                                entry->handler = *handler;
                        return r;
                }
                TEXT_APPEND(types, "%s%s", isempty(types) ? "" : " and ", handler->type);
        }
        return error_set(error, -EOPNOTSUPP, "keelet takes the types %s, and not \"%s\"", types, info->type);
}

static void on_info(void *userdata, const GrpcReply *reply) {
        Plugin__RegistrationStatus status = PLUGIN__REGISTRATION_STATUS__INIT;
        Entry *entry = userdata;
        Error error = {};

        if (!reply->response) {
                /* The first try may come between the plugin's bind() and listen(). */
                if (entry->backoff.delay == PLUGIN_RETRY_FIRST_USEC)
                        log_warning("The plugin at %s does not say what it is, trying again: %s",
                                    entry->path, reply->message);
                on_lost(entry);
                return;
        }

        status.plugin_registered = register_plugin(entry, reply->response, &error) >= 0;
        status.error = error.message;
        if (status.plugin_registered)
                entry->backoff = (Backoff){};
        else
                log_warning("Refusing the plugin at %s: %s.", entry->path, error.message);
        (void) grpc_call(entry->channel, &notify, &status, CALL_TIMEOUT_USEC, on_notified, entry,
                         &entry->call);
}

static void request_info(void *userdata) {
        Entry *entry = userdata;

        if (grpc_call(entry->channel, &get_info, &(Plugin__Empty) PLUGIN__EMPTY__INIT, CALL_TIMEOUT_USEC,
                      on_info, entry, &entry->call) < 0)
                on_lost(entry);
}

/* Scans in the loop's next turn, because a scan may free the watch that is calling. */
static void on_directory_change(void *userdata) {
        timer_set(&((PluginRegistry *) userdata)->scan, 0);
}

static int entry_start(Entry *entry) {
        sd_event *event = entry->registry->event;
        int r;

        if (S_ISDIR(entry->identity.st_mode))
                return path_watch_new(event, entry->path, on_directory_change, entry->registry,
                                      &entry->watch);

        entry->channel = grpc_channel_new(event, on_lost, entry);
        r = entry->channel ? grpc_channel_set_path(entry->channel, entry->path)
                                     ?: timer_init(&entry->retry, event, request_info, entry)
                           : -ENOMEM;
        if (r >= 0)
                request_info(entry);
        return r;
}

/* Inode numbers are reused at once, so sockets are also compared by mtime, their time of creation. */
static bool is_same_file(const struct stat *a, const struct stat *b) {
        return a->st_mode >> 12 == b->st_mode >> 12 &&
               (S_ISDIR(a->st_mode) ||
                (a->st_ino == b->st_ino && memcmp(&a->st_mtim, &b->st_mtim, sizeof(a->st_mtim)) == 0));
}

static int track_path(PluginRegistry *registry, const char *path, const struct stat *st) {
        Entry *entry;
        int r;

        LIST_FOREACH(entry, &registry->entries, entries)
                if (streq(entry->path, path))
                        break;
        if (entry && is_same_file(&entry->identity, st)) {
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

static void visit(PluginRegistry *registry, const char *path, const struct stat *st, int depth) {
        _cleanup_(names_done) Names names = {};
        int r = track_path(registry, path, st);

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

static void drop_unseen(PluginRegistry *registry) {
        for (Entry *entry = LIST_FIRST(&registry->entries), *next; entry; entry = next) {
                next = LIST_NEXT(entry, entries);
                if (entry->was_seen)
                        entry->was_seen = false;
                else
                        entry_free(entry);
        }
}

static void scan(void *userdata) {
        PluginRegistry *registry = userdata;

        /* Watch the top directory even if it is missing: the watch also reports when it is created again. */
        visit(registry, registry->directory, &(struct stat){ .st_mode = S_IFDIR }, 0);
        drop_unseen(registry);
}

PluginRegistry *plugin_registry_free(PluginRegistry *registry) {
        if (!registry)
                return NULL;

        FOREACH_LIST(entry, &registry->entries, entries)
                entry->handler = (PluginHandler){};
        drop_unseen(registry);
        timer_done(&registry->scan);
        free(registry->handlers.items);
        free(registry->directory);
        return mfree(registry);
}
DEFINE_CLEANUP(PluginRegistry *, plugin_registry_free)

int plugin_registry_new(sd_event *event, const char *directory, PluginRegistry **ret) {
        _cleanup_(plugin_registry_freep) PluginRegistry *registry = calloc(1, sizeof(PluginRegistry));
        int r;

        if (!registry)
                return -ENOMEM;
        registry->event = event;
        r = text_replace(&registry->directory, directory)
                    ?: timer_init(&registry->scan, event, scan, registry);
        if (r < 0)
                return r;

        r = directory_make(directory, 0750);
        if (r < 0)
                log_warning_errno(r, "Cannot create %s, where drivers register: %m", directory);
        scan(registry);
        *ret = TAKE_PTR(registry);
        return 0;
}

int plugin_registry_add_handler(PluginRegistry *registry, PluginHandler handler) {
        return ARRAY_PUSH(registry->handlers, handler) ? 0 : -ENOMEM;
}
