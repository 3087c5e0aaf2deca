/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "api/pod/references.h"

#include "api/pod/internal.h"

const char *object_kind_field(ObjectKind kind) {
        return kind == OBJECT_SECRET ? "secret" : "configMap";
}

FieldPath projection_path(const PodSpec *spec, const Volume *volume, const Projection *projection) {
        static const char *const fields[] = {
                [PROJECTION_DOWNWARD] = "downwardAPI",
                [PROJECTION_TOKEN] = "serviceAccountToken",
                [PROJECTION_TRUST_BUNDLE] = "clusterTrustBundle",
                [PROJECTION_CERTIFICATE] = "podCertificate",
        };
        const char *source = fields[projection->type] ?: object_kind_field(projection->object.kind);

        if (volume->type != VOLUME_PROJECTED)
                return field_path("spec.volumes[%td].%s", volume - spec->volumes.items, source);
        return field_path("spec.volumes[%td].projected.sources[%td].%s", volume - spec->volumes.items,
                          projection - volume->projections.items, source);
}

static void visit_object(const ReferenceVisitor *visitor, const ObjectRef *ref, const char *path) {
        if (visitor->object && name_is_dns_subdomain(ref->name))
                visitor->object(visitor->userdata, ref, path);
}

static void visit_container(const ReferenceVisitor *visitor, const ContainerSpec *container,
                            const char *owner) {
        FOREACH_ITEM(source, container->env_sources)
                visit_object(visitor, &source->object,
                             AT("%s.envFrom[%td].%sRef", owner, source - container->env_sources.items,
                                object_kind_field(source->object.kind)));
        FOREACH_ITEM(variable, container->env)
                if (variable->object.name)
                        visit_object(visitor, &variable->object,
                                     AT("%s.env[%td].valueFrom.%sKeyRef", owner,
                                        variable - container->env.items,
                                        object_kind_field(variable->object.kind)));
}

void pod_visit_references(const PodSpec *spec, const ReferenceVisitor *visitor) {
        FOREACH_ITEM(ref, spec->pull_secrets)
                visit_object(visitor, ref, "spec.imagePullSecrets");
        FOREACH_ITEM(container, spec->all_containers)
                visit_container(visitor, container, pod_container_path(spec, container).text);

        FOREACH_ITEM(volume, spec->volumes)
                FOREACH_ITEM(projection, volume->projections) {
                        FieldPath path = projection_path(spec, volume, projection);

                        if (projection->type == PROJECTION_OBJECT)
                                visit_object(visitor, &projection->object, path.text);
                        else if (projection->type == PROJECTION_TOKEN && visitor->token)
                                visitor->token(visitor->userdata, &projection->token, path.text);
                        else if (projection->type >= PROJECTION_TRUST_BUNDLE && visitor->certificates)
                                visitor->certificates(visitor->userdata, path.text);
                }
}
