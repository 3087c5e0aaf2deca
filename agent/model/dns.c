/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "model/dns.h"

const char *const dns_policy_names[] = { "ClusterFirst", "ClusterFirstWithHostNet", "Default", "None",
                                         NULL };

const Field host_alias_fields[] = {
        FIELD("ip", parse_string, HostAlias, ip),
        FIELD_ARRAY("hostnames", HostAlias, hostnames, parse_text),
        {},
};

static const Field option_fields[] = {
        FIELD("name", parse_string, StringPair, key),
        FIELD("value", parse_string, StringPair, value),
        {},
};

const Field dns_config_fields[] = {
        FIELD_ARRAY("nameservers", PodDns, servers, parse_text),
        FIELD_ARRAY("searches", PodDns, searches, parse_text),
        FIELD_ARRAY("options", PodDns, options, parse_object, .detail = option_fields),
        {},
};
