/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Asks a driver how full a volume is, and whether it is healthy. */
#include "csi/files.h"
#include "csi/requests.h"
#include "csi/tasks.h"

/* VolumeUsage.Unit */
enum {
        UNIT_BYTES = 1,
        UNIT_INODES
};

static const GrpcMethod get_stats =
        CSI_METHOD("NodeGetVolumeStats", volume_path_request, node_get_volume_stats_response);

static void read_condition(CsiOperation *operation, const Csi__VolumeCondition *condition, CsiStats *stats) {
        if (!condition || !csi_operation_driver_has(operation, CSI_VOLUME_CONDITION))
                return;

        stats->is_abnormal = (OptionalBool){ true, condition->abnormal };
        if (condition->abnormal)
                csi_operation_event(operation, EVENT_WARNING, "VolumeConditionAbnormal", "Volume %s: %s",
                                    operation->publication->name, condition->message);
}

/* After a failure there are no figures, since old ones would hide that the volume fills. */
static int on_stats(CsiOperation *operation, const GrpcReply *reply, Error *error) {
        const Csi__NodeGetVolumeStatsResponse *response = reply->response;
        CsiStats stats = {};

        for (size_t i = 0; response && i < response->n_usage; i++) {
                const Csi__VolumeUsage *usage = response->usage[i];

                if (usage->unit == UNIT_BYTES || usage->unit == UNIT_INODES)
                        *(usage->unit == UNIT_BYTES ? &stats.bytes : &stats.inodes) =
                                (CsiUsage){ usage->total, usage->available, usage->used };
        }
        if (response)
                read_condition(operation, response->volume_condition, &stats);

        operation->volume->stats = stats;
        return 0;
}

static int call_stats(CsiOperation *operation, Error *error) {
        const FilePath path = operation->volume->block_name ? csi_device_mount_path(operation->publication)
                                                            : csi_target_path(operation->publication);
        _cleanup_(arena_done) Arena arena = {};

        return csi_operation_call(operation, &get_stats,
                                  csi_path_request(&arena, operation->volume, path.text), on_stats, error);
}

CsiTask *const csi_stats_tasks[] = { call_stats, NULL };
