/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kubelet's names for iSCSI and Fibre Channel volumes. These are pure functions.
 *
 * A volume's directory is ROOT/plugins/PLUGIN/HANDLE, where PLUGIN is "kubernetes.io/KIND". Its file system
 * is mounted there once for the node. The directory of a raw block volume has a mount of the device for each
 * pod.
 *
 *   Kind   Handle                                  Unique name, as in the Node's volumesInUse
 *   iscsi  iface-INTERFACE/PORTAL-IQN-lun-LUN      PLUGIN/PORTAL:IQN:LUN
 *   fc     WWN-WWN-lun-LUN, or WWID-WWID           PLUGIN/[WWN WWN]:LUN, or PLUGIN/[WWID WWID]
 *
 * The handle of a raw block volume has SCSI_BLOCK_PREFIX before that. */
#pragma once

#include "api/pod/scsi.h"

#define SCSI_BLOCK_PREFIX "volumeDevices/"
#define ISCSI_INTERFACE_PREFIX "iface-"

/* In an iSCSI volume's directory, beneath its mount. It tells either agent which portals to log out of. */
#define ISCSI_DATA_FILE "iscsi.json"

/* By ScsiKind. */
extern const char *const scsi_plugin_names[SCSI_KIND_COUNT];

/* These take a source that has passed scsi_source_check(), and the name of the PersistentVolume or of the
 * pod's volume. Each returns NULL when out of memory. */
const char *scsi_handle(Arena *arena, const ScsiSource *source, const char *volume_name, bool is_block);
const char *scsi_unique_name(Arena *arena, const ScsiSource *source);
/* A volume with an initiatorName has an interface of its own. */
const char *iscsi_interface(Arena *arena, const ScsiSource *source, const char *volume_name);
/* Adds the default port to a portal that has no colon. */
const char *iscsi_portal_with_port(Arena *arena, const char *portal);

/* The last component of a handle or of a volume's directory. */
const char *scsi_base_name(const char *handle);

/* Whether a volume of this kind and handle can have the unique name. A handle does not tell the name, since
 * it always has a portal's port, and has replaced the blanks in WWIDs. */
bool scsi_handle_has_unique_name(ScsiKind kind, const char *handle, const char *unique_name);

/* Recovers what a handle tells of its source: the interface, target portal, IQN and LUN, or the WWNs and
 * LUN, or the WWIDs. Since a WWID may have a dash, they come as one. False for a handle that is not valid,
 * or when out of memory. */
bool scsi_handle_parse(Arena *arena, ScsiKind kind, const char *handle, ScsiSource *ret);

/* The parts of the text between dashes. */
StringList scsi_split_at_dashes(Arena *arena, const char *text);
