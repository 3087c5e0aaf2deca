/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/volume-stats.h"

#include "base/work.h"
#include "node/file-system.h"
#include "volume/volumes.h"

#define TIMEOUT_USEC (2 * USEC_PER_SEC)
/* Includes the reads that hang. Host name lookups need the rest of WORK_ABANDONABLE_MAX. */
#define READS_MAX (WORK_ABANDONABLE_MAX / 4)

struct VolumeStatsRequest {
        LIST_ENTRY(VolumeStatsRequest) requests;
        VolumeStatsHandler handler;
        void *userdata;
        const void *context;
};

typedef enum VolumeReadState {
        READ_QUEUED,
        READ_RUNNING,
        READ_OVERDUE, /* still running, for requests that have been answered */
        READ_DONE,
} VolumeReadState;

typedef struct ClaimStats {
        VolumeStats *owner;
        LIST_ENTRY(ClaimStats) claims;
        char *namespace, *name, *path;
        VolumeReadState state;
        Work *work;
        FileSystem file_system; /* zeroed unless it was read */
} ClaimStats;

/* All that the thread touches. */
typedef struct VolumeRead {
        ClaimStats *claim; /* only for the main thread */
        FileSystem file_system;
        char path[];
} VolumeRead;

struct VolumeStats {
        const NodeView *view;
        const CsiTable *csi;
        Timer timer;
        usec_t deadline;                                 /* of the present reading */
        LIST_HEAD(, VolumeStatsRequest) waiting, served; /* by the next reading, and by this one */
        LIST_HEAD(, ClaimStats) claims;
};

static void claim_free(ClaimStats *claim) {
        LIST_REMOVE(claim, claims);
        work_free(claim->work);
        free(claim->namespace);
        free(claim->name);
        free(claim->path);
        free(claim);
}

/* Pods that share a claim give one series. */
static void add_claim(VolumeStats *stats, const char *namespace, const char *name, const char *path) {
        ClaimStats *claim;

        FOREACH_LIST(other, &stats->claims, claims)
                if (streq(other->namespace, namespace) && streq(other->name, name))
                        return;

        claim = NEW(ClaimStats, stats, .namespace = strdup(namespace), .name = strdup(name),
                    .path = strdup(path));
        if (!claim)
                return;
        LIST_INSERT_HEAD(&stats->claims, claim, claims);
        if (!claim->namespace || !claim->name || !claim->path)
                claim_free(claim);
}

/* As with the kubelet, a hostPath PersistentVolume has no figures. */
static void add_claims_of_pod(VolumeStats *stats, const PodView *pod) {
        _cleanup_(arena_done) Arena arena = {};
        VolumeLocation location;

        FOREACH_ITEM(volume, pod->record->spec->volumes)
                if (volume->type == VOLUME_CLAIM && volume_is_wanted(pod->state, NULL, volume) &&
                    volume_locate(&arena, pod->record, volume, &location, &(Error){}) >= 0 &&
                    !location.ops->uses_storage_path && location.storage.type != STORAGE_CSI &&
                    !location.storage.is_block)
                        add_claim(stats, pod->record->spec->metadata.namespace, strempty(volume->claim_name),
                                  location.path);
}

/* Without the mount, the path would give the figures of the node's own disk. */
static int read_volume(void *userdata, Error *error) {
        VolumeRead *read = userdata;

        if (mount_exists(read->path))
                read->file_system = file_system_read(read->path);
        return 0;
}

static void on_read(void *userdata, int result, const Error *error) {
        const VolumeRead *read = userdata;

        read->claim->file_system = read->file_system;
        read->claim->state = READ_DONE;
        timer_set(&read->claim->owner->timer, 0);
}

static void start_read(ClaimStats *claim) {
        VolumeRead *read = calloc(1, sizeof(VolumeRead) + strlen(claim->path) + 1);

        claim->state = READ_DONE;
        if (!read)
                return;
        read->claim = claim;
        memcpy(read->path, claim->path, strlen(claim->path) + 1);
        if (work_start_abandonable(claim->owner->view->node->event, read_volume, on_read, read,
                                   &claim->work) >= 0)
                claim->state = READ_RUNNING;
}

/* Returns whether any read is worth waiting for. */
static bool start_reads(VolumeStats *stats) {
        bool is_reading = false;
        unsigned n_reads = 0;

        FOREACH_LIST(claim, &stats->claims, claims)
                n_reads += claim->work != NULL;
        FOREACH_LIST(claim, &stats->claims, claims) {
                if (claim->state == READ_QUEUED && n_reads < READS_MAX) {
                        start_read(claim);
                        n_reads++;
                }
                is_reading = is_reading || claim->state == READ_RUNNING;
        }
        return is_reading;
}

static void drop_figures(VolumeStats *stats) {
        for (ClaimStats *claim = LIST_FIRST(&stats->claims), *next; claim; claim = next) {
                next = LIST_NEXT(claim, claims);
                if (claim->work)
                        claim->state = READ_OVERDUE;
                else
                        claim_free(claim);
        }
}

void volume_stats_request_cancel(void *userdata) {
        VolumeStatsRequest *request = userdata;

        LIST_REMOVE(request, requests);
        free(request);
}

static void begin(VolumeStats *stats) {
        for (VolumeStatsRequest *request; (request = LIST_FIRST(&stats->waiting));) {
                LIST_REMOVE(request, requests);
                LIST_INSERT_HEAD(&stats->served, request, requests);
        }
        stats->deadline = clock_monotonic() + TIMEOUT_USEC;
        FOREACH_POD_VIEW(pod, stats->view->pods)
                if (pod->state->volumes.setup == SETUP_READY)
                        add_claims_of_pod(stats, pod);
}

/* One answer for each turn of the loop, so that many clients hold nothing else up. */
static void advance(void *userdata) {
        VolumeStats *stats = userdata;
        VolumeStatsRequest answered;

        if (LIST_EMPTY(&stats->served)) {
                drop_figures(stats);
                if (LIST_EMPTY(&stats->waiting))
                        return;
                begin(stats);
        }
        if (clock_monotonic() < stats->deadline && start_reads(stats)) {
                timer_set(&stats->timer, stats->deadline);
                return;
        }

        answered = *LIST_FIRST(&stats->served);
        volume_stats_request_cancel(LIST_FIRST(&stats->served));
        answered.handler(answered.userdata, answered.context);
        timer_set(&stats->timer, 0);
}

VolumeStatsRequest *volume_stats_request(VolumeStats *stats, VolumeStatsHandler handler, void *userdata,
                                         const void *context) {
        VolumeStatsRequest *request =
                NEW(VolumeStatsRequest, .handler = handler, .userdata = userdata, .context = context);

        if (!request)
                return NULL;
        LIST_INSERT_HEAD(&stats->waiting, request, requests);
        timer_set(&stats->timer, 0);
        return request;
}

/* A claim's figures, in the order of the families. A negative one is left out. */
enum {
        FIGURE_COUNT = 7
};
typedef struct VolumeMetrics {
        int64_t values[FIGURE_COUNT];
} VolumeMetrics;

static VolumeMetrics file_system_figures(const FileSystem *read) {
        return (VolumeMetrics){ { read->bytes.capacity, read->bytes.available, read->used_bytes,
                                  read->inodes.capacity, read->inodes.available,
                                  read->inodes.capacity - read->inodes.available, -1 } };
}

static VolumeMetrics csi_figures(const CsiStats *read) {
        return (VolumeMetrics){ { read->bytes.total, read->bytes.available, read->bytes.used,
                                  read->inodes.total, read->inodes.available, read->inodes.used,
                                  read->is_abnormal.set ? read->is_abnormal.value : -1 } };
}

static void expose_figure(Exposition *exposition, const char *namespace, const char *name, int64_t value) {
        if (value >= 0)
                expose(exposition, LABELS("namespace", namespace, "persistentvolumeclaim", name),
                       (double) value);
}

static const VolumeToMount *find_claim_use(const CsiVolume *volume) {
        FOREACH_PUBLICATION(publication, volume)
                if (publication->intent == PUBLICATION_WANTED && publication->use->claim_name)
                        return publication->use;
        return NULL;
}

void expose_volume_stats(Exposition *exposition, const VolumeStats *stats) {
        static const char *const families[FIGURE_COUNT][2] = {
                { "kubelet_volume_stats_capacity_bytes", "The size of the volume's file system." },
                { "kubelet_volume_stats_available_bytes",
                  "Bytes that a user other than root can still write." },
                { "kubelet_volume_stats_used_bytes", "Bytes in use." },
                { "kubelet_volume_stats_inodes", "Inodes of the volume's file system." },
                { "kubelet_volume_stats_inodes_free", "Free inodes." },
                { "kubelet_volume_stats_inodes_used", "Inodes in use." },
                { "kubelet_volume_stats_health_status_abnormal",
                  "1 if the CSI driver calls the volume abnormal, else 0." },
        };

        for (size_t i = 0; i < ELEMENTSOF(families); i++) {
                expose_family(exposition, families[i][0], families[i][1]);
                FOREACH_LIST(claim, &stats->claims, claims)
                        if (claim->file_system.bytes.capacity > 0)
                                expose_figure(exposition, claim->namespace, claim->name,
                                              file_system_figures(&claim->file_system).values[i]);
                FOREACH_TAILQ(volume, stats->csi, volumes) {
                        const VolumeToMount *use = find_claim_use(volume);

                        if (use && (volume->stats.bytes.total > 0 || i == FIGURE_COUNT - 1))
                                expose_figure(exposition, use->spec->metadata.namespace, use->claim_name,
                                              csi_figures(&volume->stats).values[i]);
                }
        }
}

VolumeStats *volume_stats_free(VolumeStats *stats) {
        if (!stats)
                return NULL;

        FOREACH_LIST(claim, &stats->claims, claims)
                claim->work = work_free(claim->work);
        drop_figures(stats);
        timer_done(&stats->timer);
        return mfree(stats);
}

VolumeStats *volume_stats_new(const NodeView *view, const CsiTable *csi) {
        VolumeStats *stats = NEW(VolumeStats, view, csi);

        if (!stats || timer_init(&stats->timer, view->node->event, advance, stats) < 0 ||
            sd_event_source_set_priority(stats->timer.source, PRIORITY_CLIENTS) < 0)
                return volume_stats_free(stats);
        return stats;
}
