/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The field parsers that the table in settings.c names. The comments give each one's target type. */
#pragma once

#include "api/schema.h"

/* const char *. For parse_optional_path(), "" turns the setting off, whereas leaving it out keeps the
 * default. */
FieldParser parse_path, parse_optional_path, parse_address, parse_domain, parse_endpoint, parse_http_url;
FieldParser parse_bind_address;       /* const char *; "" keeps the default */
FieldParser parse_service_range;      /* Cidr */
FieldParser parse_cgroup_root;        /* const char *; NULL for "/" */
FieldParser parse_count;              /* int64_t; in a file, 0 keeps the default */
FieldParser parse_ids_per_pod;        /* int64_t */
FieldParser parse_repository_pattern; /* const char * */
FieldParser parse_log_size;           /* int64_t */
FieldParser parse_period;             /* usec_t, within min and any max; "0s" keeps the default */
FieldParser parse_lifetime;           /* usec_t; "0s" keeps the default in a file, and is zero in a flag */
FieldParser parse_cloud_provider;     /* bool */
FieldParser parse_node_ips;           /* NodeIps */
FieldParser parse_node_labels;        /* StringMap */
FieldParser parse_headers;            /* StringList of "NAME: VALUE" */
FieldParser parse_taint;              /* Taint */
FieldParser parse_reservation;        /* ResourceList */
FieldParser parse_squeeze;            /* SqueezeMode */

typedef struct UnsupportedSetting {
        const char *loss;        /* what would happen if keelet ran all the same */
        const char *harmless[3]; /* the values that ask for nothing, beside an empty one */
} UnsupportedSetting;

/* Stores nothing, and reports a refusal unless the value is harmless. detail is an UnsupportedSetting. */
FieldParser parse_refused_setting;
