/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds or pulls the images of a container's volumes and then its own, as their pull policies say. */
#include <inttypes.h>

#include "cri-config/config.h"
#include "image/node-credentials.h"
#include "image/pulled-images.h"
#include "image/reference.h"
#include "pod/steps.h"

static void on_image_status(void *userdata, const GrpcReply *reply);
static int pull(Container *container);
static int fetch_next_image(Container *container);

/* The volume whose image is being fetched, or NULL for the container's own. */
static const Volume *fetched_volume(const Container *container) {
        const ContainerSpec *spec = container->state->spec;

        return container->fetch.mount < spec->mounts.count
                       ? pod_find_volume(container->pod->record.spec,
                                         spec->mounts.items[container->fetch.mount].name)
                       : NULL;
}

static const char *fetched_image(const Container *container) {
        const Volume *volume = fetched_volume(container);

        return volume ? volume->image : container->state->spec->image;
}

static PullPolicy fetched_policy(const Container *container) {
        const Volume *volume = fetched_volume(container);

        return volume ? volume->pull_policy : container->state->spec->pull_policy;
}

static int get_image_status(Container *container, const char *reference) {
        Cri__ImageStatusRequest request = CRI__IMAGE_STATUS_REQUEST__INIT;
        Cri__ImageSpec image = CRI__IMAGE_SPEC__INIT;

        image.image = protobuf_string(reference);
        request.image = &image;
        return grpc_call(pod_channel(container->pod), &cri_image_status, &request,
                         pod_call_timeout(container->pod), on_image_status, container,
                         &container->fetch.call);
}

/* As with the kubelet, a pull secret that cannot be used does not keep the others from being tried. */
static int find_pod_credentials(Arena *arena, const Container *container, RegistryCredentials *ret,
                                Error *problem) {
        const ReferencedObjects objects = pod_referenced_objects(arena, container->pod);
        const DataObject **secrets = arena_new(arena, const DataObject *, objects.spec->pull_secrets.count);
        Error malformed = {};
        size_t count = 0;
        int r;

        if (!secrets)
                return -ENOMEM;
        problem->message[0] = '\0';
        FOREACH_ITEM(ref, objects.spec->pull_secrets)
                if (objects.find_object)
                        count += objects.find_object(objects.userdata, ref, &secrets[count], problem) >= 0;

        r = registry_credentials(arena, secrets, count, fetched_image(container), ret, &malformed);
        if (!isempty(malformed.message))
                *problem = malformed;
        return r;
}

static bool is_first_try(const ImageFetch *fetch) {
        return fetch->n_tries == 0 && !fetch->asked_providers && !pull_verifier_has_intent(fetch->verifier);
}

/* The pod's credentials, then those in the node's files, and then those of the providers that were asked. */
static int find_credentials(Arena *arena, const Container *container, RegistryCredentials *ret,
                            Error *problem) {
        int r = find_pod_credentials(arena, container, ret, problem);
        Error malformed = {};

        if (r < 0)
                return r;

        /* The node's credential files are no business of the pod's owner, so their faults cause no event. */
        r = node_credentials_append(arena, container->pod->node->config->root_dir, fetched_image(container),
                                    ret, &malformed);
        if (!isempty(malformed.message) && is_first_try(&container->fetch))
                container_log(container, LOG_WARNING, "%s", malformed.message);
        return r < 0 ? r : provider_lookup_append(container->fetch.providers, arena, ret);
}

static void report_secret_problem(const Pod *pod, const Error *problem) {
        if (!isempty(problem->message))
                pod_event(pod, NULL, EVENT_WARNING, "FailedToRetrieveImagePullSecret", "%s",
                          problem->message);
}

/* The pod's owner should learn of a missing secret before the pod meets a node that lacks the image. */
static void report_present_image(const Container *container) {
        _cleanup_(arena_done) Arena arena = {};
        RegistryCredentials credentials;
        const Pod *pod = container->pod;
        Error problem;

        if (pod->record.spec->pull_secrets.count > 0 &&
            find_pod_credentials(&arena, container, &credentials, &problem) >= 0)
                report_secret_problem(pod, &problem);
        container_event(container, EVENT_NORMAL, "Pulled",
                        "Container image \"%s\" already present on machine", fetched_image(container));
}

static void pull_failed(Container *container, const char *cause) {
        const char *image = fetched_image(container),
                   *problem = provider_lookup_problem(container->fetch.providers);
        bool is_repeat = TEXT_IN(container->state->waiting_reason, "ErrImagePull", "ImagePullBackOff");

        container_step_failed(container, is_repeat ? "ImagePullBackOff" : "ErrImagePull",
                              "cannot pull image \"%s\": %s%s%s", image, strempty(problem),
                              problem ? "; " : "", cause);
        if (is_repeat)
                container_event(container, EVENT_NORMAL, "BackOff", "Back-off pulling image \"%s\"", image);
}

static void on_pulled(void *userdata, const GrpcReply *reply) {
        const Cri__PullImageResponse *response = reply->response;
        Container *container = userdata;

        container->fetch.deadline = pull_deadline_free(container->fetch.deadline);
        container->fetch.stalled_pulls = 0;
        container->fetch.pulled = response;
        pull_verifier_note_reply(container->fetch.verifier, reply);
        if (response ? get_image_status(container, response->image_ref) < 0
                     : text_replace(&container->fetch.failure, reply->message) < 0 || pull(container) < 0)
                pull_failed(container, "out of memory");
}

/* The timeout doubles with each stalled pull, so that any pull succeeds in the end, even one whose progress
 * cannot be seen. */
static usec_t pull_timeout(const Container *container) {
        return MIN(container->pod->node->config->pull_progress_timeout, USEC_INFINITY >> 10)
               << MIN(container->fetch.stalled_pulls, 8U);
}

static void on_pull_stalled(void *userdata) {
        Container *container = userdata;
        TimeText timeout = duration_format(pull_timeout(container));

        container->fetch.stalled_pulls++;
        container->fetch.call = grpc_call_cancel(container->fetch.call);
        pull_failed(container, AT("nothing has arrived for %s", timeout.text));
}

static void on_intent_saved(void *userdata, int result, const Error *error) {
        if (result < 0 || pull(userdata) < 0)
                pull_failed(userdata, result < 0 ? error->message : "out of memory");
}

/* The credential may be NULL. */
static int send_pull(Container *container, Arena *arena, const RegistryCredential *credential) {
        Cri__PullImageRequest request = CRI__PULL_IMAGE_REQUEST__INIT;
        Cri__ImageSpec image = CRI__IMAGE_SPEC__INIT;
        Cri__AuthConfig auth = CRI__AUTH_CONFIG__INIT;
        PullVerifier *verifier = container->fetch.verifier;
        bool is_for_all_pods = !credential || (!credential->secret &&
                                               !provider_lookup_used_account(container->fetch.providers));
        Pod *pod = container->pod;

        if (!is_for_all_pods && !pull_verifier_has_intent(verifier))
                return pull_verifier_save_intent(verifier, on_intent_saved);
        pull_verifier_note_request(
                verifier,
                (PullAccess){ is_for_all_pods,
                              credential && credential->secret
                                      ? pull_record_secret(credential, pod_metadata(pod)->namespace)
                                      : NULL });

        image.image = image.user_specified_image = protobuf_string(fetched_image(container));
        request.image = &image;
        request.sandbox_config = cri_sandbox_config(arena, pod->node, pod->context->runtime, &pod->record,
                                                    pod->state.sandbox.attempt);
        if (!request.sandbox_config)
                return -ENOMEM;
        if (credential) {
                auth.username = protobuf_string(credential->username);
                auth.password = protobuf_string(credential->password);
                request.auth = &auth;
        }

        if (pull_timeout(container) > 0) {
                container->fetch.deadline =
                        pull_deadline_new(pod->node->event, &pod->context->runtime->images,
                                          pull_timeout(container), on_pull_stalled, container);
                if (!container->fetch.deadline)
                        return -ENOMEM;
        }
        container->fetch.n_tries++;
        return grpc_call(pod_channel(pod), &cri_pull_image, &request, USEC_INFINITY, on_pulled, container,
                         &container->fetch.call);
}

static void on_pull_permit(void *userdata) {
        if (pull(userdata) < 0)
                pull_failed(userdata, "out of memory");
}

static bool acquire_permit(Container *container) {
        container->fetch.permit = pod_permit(container->pod, on_pull_permit, container);
        return concurrency_limit_acquire(&container->pod->context->pulls, &container->fetch.permit);
}

static void on_providers_asked(void *userdata) {
        if (acquire_permit(userdata))
                on_pull_permit(userdata);
}

/* Each call tries the next credential that matches the image, or none if there is none. The providers are
 * asked only once the other credentials have failed, and without a permit. So one that hangs holds up only
 * the pulls that need it. */
static int pull(Container *container) {
        const char *image = fetched_image(container);
        _cleanup_(arena_done) Arena arena = {};
        ImageFetch *fetch = &container->fetch;
        RegistryCredentials credentials;
        Error problem;

        if (find_credentials(&arena, container, &credentials, &problem) < 0)
                return -ENOMEM;
        if (is_first_try(fetch)) {
                container_log(container, container->state->waiting_reason ? LOG_DEBUG : LOG_INFO,
                              "Pulling image \"%s\".", image);
                container_event(container, EVENT_NORMAL, "Pulling", "Pulling image \"%s\"", image);
                report_secret_problem(container->pod, &problem);
        }
        if (fetch->n_tries < credentials.count)
                return send_pull(container, &arena, &credentials.items[fetch->n_tries]);

        if (!fetch->asked_providers) {
                fetch->asked_providers = true;
                if (provider_lookup_start(container->pod, image, on_providers_asked, container,
                                          &fetch->providers) < 0)
                        return -ENOMEM;
        }
        if (provider_lookup_is_running(fetch->providers))
                concurrency_limit_release(&container->pod->context->pulls, &fetch->permit);
        else if (fetch->n_tries == 0)
                return send_pull(container, &arena, NULL);
        else
                pull_failed(container, fetch->failure);
        return 0;
}

static int queue_pull(Container *container) {
        container->fetch.pull_began = clock_monotonic();
        return acquire_permit(container) ? pull(container) : 0;
}

static int save_image_info(Container *container, const Cri__Image *image) {
        const Volume *volume = fetched_volume(container);
        ImageInfo *info = &container->image;

        container->fetch.pulled_bytes = image->size;
        if (container->fetch.pulled)
                pulled_images_add(image->id);
        if (volume) {
                info->of_volumes = info->of_volumes ?: json_object();
                return json_object_set_new(info->of_volumes, volume->name, json_text(image->id));
        }

        info->user_id = (OptionalInt){ .set = image->uid, .value = image->uid ? image->uid->value : 0 };
        return text_replace(&info->id, image->id)
                       ?: text_replace(&info->user_name, isempty(image->username) ? NULL : image->username);
}

static void finish_image(Container *container) {
        if (container->fetch.pulled)
                container_event(container, EVENT_NORMAL, "Pulled",
                                "Successfully pulled image \"%s\" in %s. Image size: %" PRIu64 " bytes.",
                                fetched_image(container),
                                duration_format(clock_monotonic() - container->fetch.pull_began).text,
                                container->fetch.pulled_bytes);
        else
                report_present_image(container);

        container->state->has_image = !fetched_volume(container);
        if (!container->state->has_image && fetch_next_image(container) < 0)
                container_step_failed(container, "ImageInspectError", "out of memory");
        else
                container_step_done(container);
}

/* For an image that is not on the node, or that the pod may not use as it is. The pod's owner cannot tell
 * the two apart. */
static void handle_absent_image(Container *container) {
        const char *image = fetched_image(container);

        if (fetched_policy(container) == PULL_NEVER) {
                container_event(container, EVENT_WARNING, "ErrImageNeverPull",
                                "Container image \"%s\" is not present with pull policy of Never", image);
                container_step_failed(
                        container, "ErrImageNeverPull",
                        "image \"%s\" is not on the node, and imagePullPolicy is Never; load the image or change the policy",
                        image);
        } else if (container->fetch.pulled)
                container_step_failed(container, "ImageInspectError",
                                      "image \"%s\" was removed right after it was pulled", image);
        else if (queue_pull(container) < 0)
                container_step_failed(container, "ImageInspectError", "out of memory");
        else
                container_step_done(container);
}

static void on_record_saved(void *userdata, int result, const Error *error) {
        if (result < 0)
                container_log((Container *) userdata, LOG_WARNING, "Cannot record the pull: %s",
                              error->message);
        finish_image(userdata);
}

static void on_verified(void *userdata, int result, const Error *error) {
        Container *container = userdata;

        if (result >= 0) {
                finish_image(container);
                return;
        }
        container_log(
                container, container->state->waiting_reason ? LOG_DEBUG : LOG_INFO,
                "Image \"%s\" is on the node, but the pod's credentials are not known to give access to it.",
                fetched_image(container));
        handle_absent_image(container);
}

/* A container that restarts needs no registry, even if its Secret is gone. */
static bool has_run_image(const Container *container, const Cri__Image *image) {
        const Volume *volume = fetched_volume(container);
        const char *ran = volume ? json_get_string(container->state->volume_images, volume->name)
                                 : container->state->current.image_id;

        for (size_t i = 0; i < image->n_repo_digests; i++)
                if (streq(ran, image->repo_digests[i]))
                        return true;
        return streq(ran, image->id);
}

static int verify_present_image(Container *container, const Cri__Image *image) {
        const Config *config = container->pod->node->config;
        _cleanup_(arena_done) Arena arena = {};
        RegistryCredentials credentials;
        json_t *secrets;

        if (has_run_image(container, image) ||
            pull_verification_exempts(config->pull_verification, &config->unverified_images,
                                      fetched_image(container), /* was_pulled= */ true)) {
                finish_image(container);
                return 0;
        }

        if (find_pod_credentials(&arena, container, &credentials, &(Error){}) < 0)
                return -ENOMEM;
        secrets = json_array();
        FOREACH_ITEM(credential, credentials)
                json_append(&secrets,
                            pull_record_secret(credential, pod_metadata(container->pod)->namespace));
        return pull_verifier_check(container->fetch.verifier, image, secrets, on_verified);
}

static void on_image_status(void *userdata, const GrpcReply *reply) {
        const Cri__ImageStatusResponse *response = reply->response;
        Container *container = userdata;

        if (!response)
                container_step_failed(container, "ImageInspectError", "cannot inspect image \"%s\": %s",
                                      fetched_image(container), reply->message);
        else if (!response->image)
                handle_absent_image(container);
        else if (fetched_policy(container) == PULL_ALWAYS && !container->fetch.pulled) {
                pull_verifier_note_present(container->fetch.verifier, response->image->id);
                handle_absent_image(container);
        } else if (save_image_info(container, response->image) < 0 ||
                   (container->fetch.pulled ? pull_verifier_save_record(container->fetch.verifier,
                                                                        response->image->id, on_record_saved)
                                            : verify_present_image(container, response->image)) < 0)
                container_step_failed(container, "ImageInspectError", "out of memory");
}

static bool lacks_image(const Container *container, const VolumeMount *mount) {
        const Volume *volume = pod_find_volume(container->pod->record.spec, mount->name);

        return volume && volume->image && !json_object_get(container->image.of_volumes, volume->name);
}

static int fetch_next_image(Container *container) {
        const ContainerSpec *spec = container->state->spec;
        ImageFetch *fetch = &container->fetch;
        const Pod *pod = container->pod;
        const char *image;

        container_cancel_fetch(container);
        fetch->pulled = fetch->asked_providers = false;
        fetch->n_tries = 0;
        while (fetch->mount < spec->mounts.count &&
               !lacks_image(container, &spec->mounts.items[fetch->mount]))
                fetch->mount++;

        image = fetched_image(container);
        if (!image_reference_is_valid(image)) {
                container_event(container, EVENT_WARNING, "InspectFailed", "Cannot parse image name \"%s\"",
                                image);
                container_step_failed(
                        container, "InvalidImageName",
                        "\"%s\" is not an image's name; write [REGISTRY/]lower-case-name[:TAG][@DIGEST]",
                        image);
                return 0;
        }

        fetch->verifier = pull_verifier_new(pod->node->event, pod->node->config, image, container);
        if (!fetch->verifier)
                return -ENOMEM;

        /* A pull that may need an intent must know which image has the name before it. */
        return fetched_policy(container) == PULL_ALWAYS && pod->record.spec->pull_secrets.count == 0 &&
                               !pod->node->config->credential_provider_dir
                       ? queue_pull(container)
                       : get_image_status(container, image);
}

int step_fetch_image(Container *container) {
        container->fetch.mount = 0;
        json_replace(&container->image.of_volumes, NULL);
        return fetch_next_image(container);
}
