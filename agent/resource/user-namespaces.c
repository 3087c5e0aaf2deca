/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "resource/user-namespaces.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/log.h"
#include "base/work.h"
#include "resource/store.h"

#define SUBUID_FILE "/etc/subuid"
#define SUBUID_USER "kubelet"
#define RETRY_USEC (5 * USEC_PER_SEC)

/* Above the ranges of useradd and systemd-nspawn, and below systemd's foreign range and 2^31, which some
 * programs take for negative. */
static const IdRange default_pool = { 0x70000000, 0x7FFE0000 - 0x70000000 };

typedef struct PodRange {
        TAILQ_ENTRY(PodRange) ranges;
        UserNamespaces *owner;
        char *uid, *directory;
        IdRange ids;
        bool is_saved;
        bool is_releasing; /* changed only while there is no work */
        Work *work;        /* saves or removes the file */
        Error failure;     /* of the last work */
        Backoff retry;
} PodRange;

struct UserNamespaces {
        const ProviderContext *context;
        char *pods_directory;
        TAILQ_HEAD(, PodRange) ranges;
};

static PodRange *find_range(const UserNamespaces *namespaces, const char *uid) {
        FOREACH_TAILQ(range, &namespaces->ranges, ranges)
                if (streq(range->uid, uid))
                        return range;
        return NULL;
}

IdRange user_namespaces_find(const UserNamespaces *namespaces, const char *pod_uid) {
        const PodRange *range = find_range(namespaces, pod_uid);

        return range ? range->ids : (IdRange){};
}

static void remove_range(PodRange *range) {
        TAILQ_REMOVE(&range->owner->ranges, range, ranges);
        work_free(range->work);
        free(range->uid);
        free(range->directory);
        free(range);
}

static PodRange *add_range(UserNamespaces *namespaces, const char *uid, IdRange ids) {
        PodRange *range = malloc(sizeof(PodRange));

        if (!range)
                return NULL;
        *range = (PodRange){ .owner = namespaces,
                             .uid = strdup(uid),
                             .directory = text_printf("%s/%s", namespaces->pods_directory, uid),
                             .ids = ids };
        TAILQ_INSERT_TAIL(&namespaces->ranges, range, ranges);
        if (range->uid && range->directory)
                return range;
        remove_range(range);
        return NULL;
}

static int update_file(void *userdata, Error *error) {
        const PodRange *range = userdata;
        FilePath path = file_path("%s/userns", range->directory);
        char mappings[96];
        int r;

        if (range->is_releasing)
                return unlink(path.text) < 0 && errno != ENOENT
                               ? error_set(error, -errno, "cannot remove %s: %m", path.text)
                               : 0;

        (void) TEXT_FORMAT(mappings, "[{\"hostId\":%" PRIu32 ",\"containerId\":0,\"length\":%" PRIu32 "}]",
                           range->ids.first, range->ids.count);
        r = directory_make(range->directory, 0750);
        if (r >= 0)
                r = file_replace(path.text,
                                 AT("{\"uidMappings\":%s,\"gidMappings\":%s}", mappings, mappings));
        return r < 0 ? error_set(error, r, "cannot write %s: %m", path.text) : 0;
}

static void on_file_updated(void *userdata, int result, const Error *error) {
        PodRange *range = userdata;

        device_store_schedule_sync(range->owner->context->store);
        if (result < 0) {
                range->failure = *error;
                device_store_back_off(range->owner->context->store, &range->retry);
        } else if (range->is_releasing)
                remove_range(range);
        else
                range->is_saved = true;
}

/* Has the file saved or removed, unless that is under way or has just failed. */
static Progress await_file(PodRange *range, Error *error) {
        const ProviderContext *context = range->owner->context;

        if (!range->work && device_store_is_due(context->store, &range->retry) &&
            work_start(context->node->event, update_file, on_file_updated, range, &range->work) < 0)
                on_file_updated(range, error_set(error, -ENOMEM, "%m"), error);

        error_format(error, 0, "%s",
                     range->retry.until > 0 ? range->failure.message
                                            : "waiting for the file of its user namespace");
        return range->retry.until > 0 ? PROGRESS_FAILING : PROGRESS_PENDING;
}

static int read_pool(IdRange *ret, Error *error) {
        _cleanup_free_ char *text = NULL;
        int r = file_read(SUBUID_FILE, 16 * MIB, &text, NULL);

        *ret = default_pool;
        if (r >= 0)
                r = id_range_find_subordinate(text, SUBUID_USER, ret);
        if (r == -EBADMSG)
                return error_set(error, r,
                                 SUBUID_FILE ": the line of user " SUBUID_USER
                                             " is malformed; write " SUBUID_USER ":FIRST:COUNT");
        return r < 0 && r != -ENOENT ? error_set(error, r, "cannot read " SUBUID_FILE ": %m") : 0;
}

static int choose_range(const UserNamespaces *namespaces, IdRange *ret, Error *error) {
        uint32_t count = (uint32_t) namespaces->context->node->config->ids_per_pod;
        ARRAY(IdRange) taken = {};
        IdRange pool;
        int r = read_pool(&pool, error);

        FOREACH_TAILQ(range, &namespaces->ranges, ranges)
                if (r >= 0 && !ARRAY_PUSH(taken, range->ids))
                        r = error_set(error, -ENOMEM, "%m");
        if (r >= 0 && !id_range_choose(pool, count, taken.items, taken.count, ret))
                r = error_set(error, -EUSERS,
                              "no range of %" PRIu32 " ids is free among the %" PRIu32 " from %" PRIu32
                              "; give user " SUBUID_USER " more in " SUBUID_FILE
                              ", or lower userNamespaces.idsPerPod",
                              count, pool.count, pool.first);
        free(taken.items);
        return r;
}

static Progress prepare(void *state, PodSpec *spec, PrepareStatus *status) {
        UserNamespaces *namespaces = state;
        PodRange *range = find_range(namespaces, spec->metadata.uid);
        IdRange ids;

        if (!pod_has_user_namespace(spec))
                return PROGRESS_DONE;
        if (!range && choose_range(namespaces, &ids, &status->error) >= 0 &&
            !(range = add_range(namespaces, spec->metadata.uid, ids)))
                error_format(&status->error, -ENOMEM, "%m");
        if (!range) {
                /* The operator may mend /etc/subuid. */
                (void) device_store_is_due(namespaces->context->store,
                                           &(Backoff){ .until = clock_monotonic() + RETRY_USEC });
                return PROGRESS_FAILING;
        }
        return range->is_saved && !range->is_releasing ? PROGRESS_DONE : await_file(range, &status->error);
}

static Progress release(void *state, const char *pod_uid, Error *error) {
        PodRange *range = find_range(state, pod_uid);

        if (!range)
                return PROGRESS_DONE;
        if (!range->work)
                range->is_releasing = true;
        return await_file(range, error);
}

static bool has_pod(const void *state, const char *pod_uid) {
        return find_range(state, pod_uid);
}

static void release_orphans(void *state, PodPredicate is_present, void *userdata) {
        FOREACH_TAILQ(range, &((UserNamespaces *) state)->ranges, ranges)
                if (!is_present(range->uid, userdata))
                        (void) release(state, range->uid, &(Error){});
}

static int load_range(UserNamespaces *namespaces, const char *uid) {
        FilePath path = file_path("%s/%s/userns", namespaces->pods_directory, uid);
        _cleanup_json_ json_t *json = NULL;
        const json_t *mapping;
        int64_t first, count;
        PodRange *range;

        if (access(path.text, F_OK) < 0)
                return 0;
        json = json_load_file(path.text, 0, NULL);
        mapping = json_array_get(json_object_get(json, "uidMappings"), 0);
        first = json_get_integer(mapping, "hostId");
        count = json_get_integer(mapping, "length");
        if (first < ID_RANGE_UNIT || first > UINT32_MAX || count <= 0 || count > UINT32_MAX) {
                log_warning("%s is damaged, so its pod gets another range of ids.", path.text);
                return 0;
        }

        range = add_range(namespaces, uid, (IdRange){ (uint32_t) first, (uint32_t) count });
        if (range)
                range->is_saved = true;
        return range ? 0 : -ENOMEM;
}

static int init(void *state, const ProviderContext *context, const ResourcePaths *paths) {
        _cleanup_(names_done) Names uids = {};
        UserNamespaces *namespaces = state;
        int r;

        *namespaces = (UserNamespaces){ context, text_printf("%s/pods", paths->root) };
        TAILQ_INIT(&namespaces->ranges);
        r = namespaces->pods_directory ? directory_list(namespaces->pods_directory, &uids) : -ENOMEM;
        for (size_t i = 0; i < uids.count && r >= 0; i++)
                r = load_range(namespaces, uids.items[i]);
        return r;
}

static void done(void *state) {
        UserNamespaces *namespaces = state;

        for (PodRange *range = TAILQ_FIRST(&namespaces->ranges), *next; range; range = next) {
                next = TAILQ_NEXT(range, ranges);
                remove_range(range);
        }
        free(namespaces->pods_directory);
}

const ResourceProvider user_namespace_provider = {
        .event_reason = "FailedCreatePodSandBox",
        .event_prefix = "Failed to create the pod's user namespace: ",
        .state_size = sizeof(UserNamespaces),
        .init = init,
        .done = done,
        .prepare = prepare,
        .release = release,
        .has_pod = has_pod,
        .release_orphans = release_orphans,
};
