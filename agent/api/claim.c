/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/claim.h"

#define NO_OTHER_SOURCE "a claim starts as an empty directory, so remove this"

static void parse_volume_mode(Decoder *decoder, const Field *field, const json_t *value, void *target) {
        if (!streq(json_string_value(value), "Filesystem"))
                decoder_error(
                        decoder,
                        "a claim is a directory; write Filesystem, or use a hostPath volume for a device");
}

static const Field resources_fields[] = {
        FIELD("requests", parse_resource_list, ClaimSpec, resources.bounds[BOUND_REQUEST]),
        FIELD("limits", parse_resource_list, ClaimSpec, resources.bounds[BOUND_LIMIT]),
        {},
};

const Field claim_spec_fields[] = {
        FIELD_ARRAY("accessModes", ClaimSpec, access_modes, parse_text),
        FIELD_INLINE("resources", resources_fields),
        { .name = "volumeMode", .parse = parse_volume_mode },
        FIELD_IGNORED("storageClassName"),
        FIELD_IGNORED("volumeAttributesClassName"),
        FIELD_UNSUPPORTED("volumeName", NO_OTHER_SOURCE),
        FIELD_UNSUPPORTED("selector", NO_OTHER_SOURCE),
        FIELD_UNSUPPORTED("dataSource", NO_OTHER_SOURCE),
        FIELD_UNSUPPORTED("dataSourceRef", NO_OTHER_SOURCE),
        {},
};

void claim_spec_validate(const ClaimSpec *spec, const char *path, Problems *problems) {
        if (spec->access_modes.count == 0)
                problem_error(problems, AT("%s.accessModes", path), "required; write [ReadWriteOnce]");
        FOREACH_ITEM(mode, spec->access_modes)
                if (!TEXT_IN(*mode, "ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod"))
                        problem_error(problems,
                                      AT("%s.accessModes[%td]", path, mode - spec->access_modes.items),
                                      "use ReadWriteOnce, ReadOnlyMany, ReadWriteMany or ReadWriteOncePod");
        if (resource_get(&spec->resources.bounds[BOUND_REQUEST], "storage").nanos <= 0)
                problem_error(problems, AT("%s.resources.requests.storage", path),
                              "required; write a size such as 1Gi");
}
