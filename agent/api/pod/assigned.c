/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decodes pods from an API server. The server decides what is valid, and may know more fields and allow more
 * values than keelet does. Whatever keelet cannot run becomes the pod's refusal. The rest of the spec is
 * kept, so that a pod which is already running keeps its limits and its priority. */
#include "api/pod/internal.h"

static void refuse_path(const char *path, const char *value, Problems *problems) {
        problem_refusal(problems, path, "keelet cannot make a file of \"%s\"", strempty(value));
}

static void check_volume(const PodSpec *spec, const Volume *volume, Problems *problems) {
        FieldPath path = field_path("spec.volumes[%td]", volume - spec->volumes.items);

        if (!name_is_dns_label(volume->name))
                refuse_path(AT("%s.name", path.text), volume->name, problems);
        if (!empty_dir_medium_is_known(volume->medium))
                problem_refusal(problems, AT("%s.emptyDir.medium", path.text), "keelet does not know \"%s\"",
                                volume->medium);
        if ((volume->type == VOLUME_HOST_PATH && !volume->host_path) ||
            (volume->type == VOLUME_CSI && !volume->csi_driver) ||
            (volume->type == VOLUME_IMAGE && !volume->image) ||
            (volume->type == VOLUME_NFS && (!volume->nfs_server || !volume->nfs_path)))
                problem_refusal(problems, path.text, "names nothing to mount");
        if (volume->type == VOLUME_SCSI)
                volume_check_scsi(volume, path.text, problems);

        FOREACH_ITEM(projection, volume->projections) {
                if ((projection->type == PROJECTION_TOKEN || projection->type == PROJECTION_TRUST_BUNDLE) &&
                    !volume_file_path_is_valid(projection->path))
                        refuse_path(projection_path(spec, volume, projection).text, projection->path,
                                    problems);
                FOREACH_ITEM(item, projection->items)
                        if (!volume_file_path_is_valid(item->path))
                                refuse_path(projection_path(spec, volume, projection).text, item->path,
                                            problems);
        }
}

/* An API server rejects these too. They are checked again because they become paths that root writes to. */
static void check_paths(const PodSpec *spec, Problems *problems) {
        FOREACH_ITEM(volume, spec->volumes)
                check_volume(spec, volume, problems);
        FOREACH_ITEM(container, spec->all_containers)
                FOREACH_ITEM(device, container->devices)
                        if (!device->name || !device->path)
                                problem_refusal(
                                        problems,
                                        AT("%s.volumeDevices", pod_container_path(spec, container).text),
                                        "one lacks its name or its path");
        FOREACH_ITEM(container, spec->all_containers)
                FOREACH_ITEM(mount, container->mounts)
                        if (!mount->name || !mount->path)
                                problem_refusal(
                                        problems,
                                        AT("%s.volumeMounts", pod_container_path(spec, container).text),
                                        "one lacks its name or its path");
}

/* The API server has accepted the pod, so a validation error counts only where decoding also found an
 * unknown field. There, the fields that keelet knows are not enough to run the pod correctly. */
void pod_check_assigned(const PodSpec *spec, Problems *problems) {
        _cleanup_(problems_done) Problems validated = {}, kept = {};

        pod_validate(spec, &validated);
        FOREACH_ITEM(problem, validated)
                if (problem->severity != SEVERITY_ERROR)
                        (void) problems_add(&kept, problem->severity, problem->path, "%s", problem->message);
                else if (problems_touch(problems, SEVERITY_WARNING, problem->path))
                        problem_refusal(&kept, problem->path, "%s", problem->message);
        check_paths(spec, &kept);
        problems_merge(problems, &kept);

        FOREACH_ITEM(problem, *problems)
                if (problem->severity == SEVERITY_ERROR)
                        problem->severity = SEVERITY_REFUSAL;
        problems->seen[SEVERITY_REFUSAL] += problems->seen[SEVERITY_ERROR];
        problems->seen[SEVERITY_ERROR] = 0;

        if (!name_is_uid(spec->metadata.uid) || !name_is_dns_subdomain(spec->metadata.name) ||
            !name_is_dns_label(spec->metadata.namespace))
                problem_error(problems, "metadata", "the pod's name or UID cannot be used");
        if (spec->regular_containers.count == 0)
                problem_error(problems, "spec.containers", "a pod needs at least one container");
        FOREACH_ITEM(container, spec->all_containers)
                if (!name_is_dns_label(container->name) || !container->image ||
                    pod_spec_find_container(spec, container->name) != container)
                        problem_error(problems, pod_container_path(spec, container).text,
                                      "needs an image and a name of its own");
}

/* Builds the pod without what changes while its spec stays the same, such as conditions and resourceVersion.
 * Takes over "spec". */
static json_t *without_volatile_fields(const json_t *object, json_t *spec) {
        return json_build((JsonMembers){
                { "apiVersion", json_string("v1") },
                { "kind", json_string("Pod") },
                { "metadata",
                  JSON_PICK(json_object_get(object, "metadata"), "name", "namespace", "uid", "labels",
                            "annotations", "generateName", "creationTimestamp", "ownerReferences") },
                { "spec", spec },
                { "status",
                  JSON_PICK(json_object_get(object, "status"), "qosClass", "extendedResourceClaimStatus") },
        });
}

PodSpec *pod_spec_decode_assigned(const json_t *object) {
        _cleanup_json_ json_t *whole = without_volatile_fields(object,
                                                               json_incref(json_object_get(object, "spec"))),
                              *placeholder = NULL;
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_spec_from_json(whole, FORM_ASSIGNED, &problems);
        _cleanup_free_ char *errors = spec ? NULL : problems_join(&problems, SEVERITY_ERROR);

        /* If the containers are unusable, keep only the pod's identity, priority and overhead, with a
         * placeholder container. */
        if (errors) {
                json_t *body = JSON_PICK(json_object_get(object, "spec"), "nodeName", "priority",
                                         "priorityClassName", "overhead");

                (void) json_object_set_new(body, "containers",
                                           json_pack("[{s:s, s:s}]", "name", "unknown", "image", "unknown"));
                placeholder = without_volatile_fields(object, body);
                spec = pod_spec_from_json(placeholder, FORM_ASSIGNED, &problems);
                if (spec)
                        spec->refusal = arena_strdup(&spec->arena, errors);
        }
        return spec && !spec->arena.exhausted ? TAKE_PTR(spec) : NULL;
}
