/* SPDX-License-Identifier: GPL-2.0-or-later */
/* ObjectMeta, and Kubernetes' rules for names. Text that passes them is safe in paths and unit names. */
#pragma once

#include "model/schema.h"

typedef struct Metadata {
        const char *name, *namespace, *uid;
        StringMap labels, annotations;
} Metadata;

extern const Field metadata_fields[];

void metadata_validate(const Metadata *metadata, Problems *problems);

bool name_is_dns_label(const char *name);
bool name_is_dns_subdomain(const char *name);
bool name_is_uid(const char *name);

/* Both report a name that is missing or breaks the rule. */
void validate_dns_label(const char *name, const char *path, Problems *problems);
void validate_dns_subdomain(const char *name, const char *path, Problems *problems);
