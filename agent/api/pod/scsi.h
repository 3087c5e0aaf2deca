/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The iscsi and fc sources, which a pod's volume and a PersistentVolume have in the same form. */
#pragma once

#include "api/schema.h"
#include "base/error.h"

#define ISCSI_DEFAULT_PORT 3260

typedef enum ScsiKind {
        SCSI_ISCSI,
        SCSI_FC,
        SCSI_KIND_COUNT,
} ScsiKind;

/* The names of the fields: "iscsi" and "fc". Ends with NULL. */
extern const char *const scsi_kind_names[];

typedef struct ScsiSource {
        ScsiKind kind;
        const char *fs_type;
        OptionalInt lun;
        bool read_only;

        const char *target_portal, *iqn, *interface, *initiator_name;
        StringList portals; /* besides the target portal */
        bool chap_discovery, chap_session, has_secret_ref;
        const char *secret_name;

        StringList target_wwns, wwids;
} ScsiSource;

extern const Field iscsi_fields[], fc_fields[];

/* Decodes the source and applies its defaults. NULL when out of memory. */
ScsiSource *scsi_source_decode(Decoder *decoder, ScsiKind kind, const json_t *value);
/* NULL when out of memory. */
ScsiSource *scsi_source_copy(Arena *arena, const ScsiSource *source);

/* Applies the API server's rules, and returns whether the source keeps them. The path is the source's. */
bool scsi_source_validate(const ScsiSource *source, const char *volume_name, const char *path,
                          Problems *problems);

/* Fails unless all of the source's text is safe in a file's name and as a program's argument, which the API
 * server's rules do not ensure. The message starts with "FIELD: ", for a field of the source. */
int scsi_source_check(const ScsiSource *source, Error *error);

static inline bool scsi_source_has_chap(const ScsiSource *source) {
        return source->chap_discovery || source->chap_session;
}

typedef struct Portal {
        char host[256]; /* an IPv6 address has no brackets */
        int64_t port;
} Portal;

/* Reads "HOST" or "HOST:PORT", where an IPv6 address is in brackets. */
bool portal_parse(const char *text, Portal *ret);
