/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Logs in to iSCSI targets and out of them, through iscsiadm. These block. The caller holds the target's
 * lock. */
#pragma once

#include "api/data-object.h"
#include "api/pod/scsi.h"

/* Locks are taken in this order. */
typedef enum IscsiLock {
        ISCSI_LOCK_TARGET,
        ISCSI_LOCK_INTERFACE,
        ISCSI_LOCK_PORTAL,
} IscsiLock;

/* Returns a descriptor; closing it releases the lock. */
int iscsi_lock(IscsiLock type, const char *name, Error *error);

/* Makes the interface a copy of the source's, with the source's initiatorName. */
int iscsi_interface_create(const ScsiSource *source, const char *interface, Error *error);
/* Leaves one that a session uses. */
int iscsi_interface_delete(const char *iqn, const char *interface, Error *error);

/* Discovers the target at the portal, makes a node record for it, and logs in. The Secret may be NULL. */
int iscsi_log_in(const ScsiSource *source, const char *interface, const Portal *portal,
                 const DataObject *secret, Error *error);
int iscsi_log_out(const char *iqn, const char *session_id, Error *error);
/* Deletes a node record, with its credentials, unless a session uses it. */
int iscsi_node_delete(const char *iqn, const char *interface, const Portal *portal, Error *error);

/* The rest are pure functions, declared for the unit tests. */

/* Finds the target at this portal among those that discovery has printed. Gives the portal as the target
 * spells it, and its portal group tag. */
bool iscsi_find_discovered(const char *output, const char *iqn, const Portal *portal, Portal *ret,
                           int64_t *ret_tag);
/* The "-n NAME -v VALUE" arguments that give a new interface the settings that iscsiadm has shown. */
void iscsi_add_interface_settings(Arena *arena, const char *shown, StringList *arguments);
