/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The rules for variables, and for the volumes whose files the agent writes. */
#include "api/pod/downward.h"
#include "api/pod/internal.h"

/* Names go into URLs, so they must be valid. An API server accepts invalid names in some fields, so such a
 * name is a refusal and not an error. An optional object with such a name just counts as missing. */
static void validate_object_name(const ObjectRef *ref, const char *path, Problems *problems) {
        if (isempty(ref->name))
                problem_error(problems, path, "required");
        else if (!name_is_dns_subdomain(ref->name))
                (void) problems_add(problems, ref->optional ? SEVERITY_WARNING : SEVERITY_REFUSAL, path,
                                    "no %s can be named \"%s\"; " SUBDOMAIN_ADVICE,
                                    object_kind_name(ref->kind), ref->name);
}

static void validate_divisor(const char *resource, Quantity divisor, const char *path, Problems *problems) {
        QuantityText written = quantity_format(divisor);

        if (TEXT_IN(written.text, "0", "1"))
                return;
        if (streq(resource, RESOURCE_CPU)) {
                if (!streq(written.text, "1m"))
                        problem_error(problems, path, "%s is not valid for cpu; use 1 or 1m", written.text);
        } else if (!TEXT_IN(written.text, "1k", "1M", "1G", "1T", "1P", "1E", "1Ki", "1Mi", "1Gi", "1Ti",
                            "1Pi", "1Ei"))
                problem_error(problems, path,
                              "%s is not valid for bytes; use 1 or one unit, such as 1k, 1Mi or 1Gi",
                              written.text);
}

static void validate_downward(const DownwardSelector *downward, DownwardUse use, const char *owner,
                              Problems *problems) {
        const char *resource;

        if (downward->field_path && !downward_field_is_known(downward->field_path, use))
                problem_error(
                        problems, AT("%s.fieldRef.fieldPath", owner),
                        "\"%s\" is not valid; use metadata.name, metadata.namespace, metadata.uid, metadata.labels['KEY'], metadata.annotations['KEY'], %s",
                        downward->field_path,
                        use == DOWNWARD_FILE
                                ? "metadata.labels or metadata.annotations"
                                : "spec.nodeName, spec.serviceAccountName, status.hostIP or status.podIP");
        if (!downward->resource)
                return;

        if (use == DOWNWARD_FILE && !downward->container_name)
                problem_error(problems, AT("%s.resourceFieldRef.containerName", owner),
                              "required in a volume");
        resource = downward_resource_name(downward->resource, NULL);
        if (resource)
                validate_divisor(resource, downward->divisor, AT("%s.resourceFieldRef.divisor", owner),
                                 problems);
        else
                problem_error(
                        problems, AT("%s.resourceFieldRef.resource", owner),
                        "\"%s\" is not valid; use \"limits.\" or \"requests.\" and then cpu, memory, ephemeral-storage or hugepages-SIZE",
                        downward->resource);
}

static void validate_variable_name(const char *name, const char *path, Problems *problems) {
        bool valid = name;

        for (const char *p = strempty(name); *p; p++)
                valid = valid && *p >= ' ' && *p <= '~' && *p != '=';
        if (!valid)
                problem_error(problems, path, "write a name of printable ASCII characters other than '='");
}

static void validate_file_key_ref(const PodSpec *spec, const EnvVar *variable, const char *path,
                                  Problems *problems) {
        const Volume *volume = pod_find_volume(spec, variable->file.volume_name);

        if (!volume || volume->type != VOLUME_EMPTY_DIR)
                problem_error(problems, AT("%s.volumeName", path),
                              "no emptyDir volume is named \"%s\"; add one to spec.volumes",
                              variable->file.volume_name);
        if (!variable->file.path || path_goes_up(variable->file.path))
                problem_error(problems, AT("%s.path", path),
                              "write a path within the volume, without \"..\"");
        validate_variable_name(variable->key, AT("%s.key", path), problems);
}

static void validate_variable(const PodSpec *spec, const EnvVar *variable, const char *path,
                              Problems *problems) {
        const char *kind = object_kind_field(variable->object.kind);

        validate_variable_name(variable->name, AT("%s.name", path), problems);
        if (variable->value && (variable->downward.field_path || variable->downward.resource ||
                                variable->object.name || variable->file.volume_name))
                problem_error(problems, path, "has both value and valueFrom; keep one");
        validate_downward(&variable->downward, DOWNWARD_VARIABLE, AT("%s.valueFrom", path), problems);
        if (variable->file.volume_name)
                validate_file_key_ref(spec, variable, AT("%s.valueFrom.fileKeyRef", path), problems);
        if (!variable->object.name)
                return;

        validate_object_name(&variable->object, AT("%s.valueFrom.%sKeyRef.name", path, kind), problems);
        if (!data_key_is_valid(variable->key))
                problem_error(problems, AT("%s.valueFrom.%sKeyRef.key", path, kind),
                              "write a key of up to 253 letters, digits, '-', '_' and '.'");
}

static void validate_environment(const PodSpec *spec, const ContainerSpec *container, const char *owner,
                                 Problems *problems) {
        FOREACH_ITEM(source, container->env_sources) {
                FieldPath path = field_path("%s.envFrom[%td]", owner, source - container->env_sources.items);

                if (source->prefix)
                        validate_variable_name(source->prefix, AT("%s.prefix", path.text), problems);
                validate_object_name(&source->object,
                                     AT("%s.%sRef.name", path.text, object_kind_field(source->object.kind)),
                                     problems);
        }
        FOREACH_ITEM(variable, container->env)
                validate_variable(spec, variable, AT("%s.env[%td]", owner, variable - container->env.items),
                                  problems);
}

/* Names that start with ".." are kept for the volume's own directories. */
bool volume_file_path_is_valid(const char *path) {
        return path && !startswith(path, "..") && path_descends(path);
}

static void validate_file_path(const char *file, const char *owner, Problems *problems) {
        if (!volume_file_path_is_valid(file))
                problem_error(problems, AT("%s.path", owner), "write a relative path without \"..\"");
}

static void validate_projection(const PodSpec *spec, const Volume *volume, const Projection *projection,
                                Problems *problems) {
        FieldPath owner = projection_path(spec, volume, projection);

        if (projection->type == PROJECTION_OBJECT)
                validate_object_name(
                        &projection->object,
                        AT("%s.%s", owner.text, volume->type == VOLUME_SECRET ? "secretName" : "name"),
                        problems);
        if (projection->type == PROJECTION_TOKEN || projection->type == PROJECTION_TRUST_BUNDLE)
                validate_file_path(projection->path, owner.text, problems);

        FOREACH_ITEM(item, projection->items) {
                FieldPath path = field_path("%s.items[%td]", owner.text, item - projection->items.items);

                validate_file_path(item->path, path.text, problems);
                validate_downward(&item->downward, DOWNWARD_FILE, path.text, problems);
                if (projection->type == PROJECTION_OBJECT && !item->key)
                        problem_error(problems, AT("%s.key", path.text), "required");
        }
}

void pod_validate_content(const PodSpec *spec, Problems *problems) {
        bool wants_token = false;

        FOREACH_ITEM(container, spec->all_containers)
                validate_environment(spec, container, pod_container_path(spec, container).text, problems);
        FOREACH_ITEM(volume, spec->volumes)
                FOREACH_ITEM(projection, volume->projections) {
                        validate_projection(spec, volume, projection, problems);
                        wants_token = wants_token || projection->type == PROJECTION_TOKEN;
                }

        /* Only the request for a token has the account's name in its URL. */
        if (wants_token && !spec->service_account)
                problem_refusal(problems, "spec.serviceAccountName", "required for a serviceAccountToken");
        else if (wants_token && !name_is_dns_subdomain(spec->service_account))
                problem_refusal(problems, "spec.serviceAccountName",
                                "no service account can be named \"%s\"; " SUBDOMAIN_ADVICE,
                                spec->service_account);
}
