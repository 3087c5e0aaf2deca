/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds or pulls a container's image, as its pull policy says. */
#include <inttypes.h>

#include "cri-config/config.h"
#include "image/node-credentials.h"
#include "image/pulled-images.h"
#include "image/reference.h"
#include "pod/steps.h"

static void on_image_status(void *userdata, const GrpcReply *reply);
static int pull(Container *container);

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

        r = registry_credentials(arena, secrets, count, container->state->spec->image, ret, &malformed);
        if (!isempty(malformed.message))
                *problem = malformed;
        return r;
}

static bool is_first_try(const ImageFetch *fetch) {
        return fetch->n_tries == 0 && !fetch->asked_providers;
}

/* The pod's credentials, then those in the node's files, and then those of the providers that were asked. */
static int find_credentials(Arena *arena, const Container *container, RegistryCredentials *ret,
                            Error *problem) {
        int r = find_pod_credentials(arena, container, ret, problem);
        Error malformed = {};

        if (r < 0)
                return r;

        /* The node's credential files are no business of the pod's owner, so their faults cause no event. */
        r = node_credentials_append(arena, container->pod->node->config->root_dir,
                                    container->state->spec->image, ret, &malformed);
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
                        "Container image \"%s\" already present on machine", container->state->spec->image);
}

static void pull_failed(Container *container, const char *cause) {
        const char *image = container->state->spec->image,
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

/* The credential may be NULL. */
static int send_pull(Container *container, Arena *arena, const RegistryCredential *credential) {
        Cri__PullImageRequest request = CRI__PULL_IMAGE_REQUEST__INIT;
        Cri__ImageSpec image = CRI__IMAGE_SPEC__INIT;
        Cri__AuthConfig auth = CRI__AUTH_CONFIG__INIT;
        Pod *pod = container->pod;

        image.image = image.user_specified_image = protobuf_string(container->state->spec->image);
        request.image = &image;
        request.sandbox_config =
                cri_sandbox_config(arena, pod->node, &pod->record, pod->state.sandbox.attempt);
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
        const char *image = container->state->spec->image;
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
        ImageInfo *info = &container->image;

        if (container->fetch.pulled)
                pulled_images_add(image->id);
        info->user_id = (OptionalInt){ .set = image->uid, .value = image->uid ? image->uid->value : 0 };
        return text_replace(&info->id, image->id)
                       ?: text_replace(&info->user_name, isempty(image->username) ? NULL : image->username);
}

static void on_image_status(void *userdata, const GrpcReply *reply) {
        const Cri__ImageStatusResponse *response = reply->response;
        Container *container = userdata;
        const ContainerSpec *spec = container->state->spec;

        if (!response)
                container_step_failed(container, "ImageInspectError", "cannot inspect image \"%s\": %s",
                                      spec->image, reply->message);
        else if (!response->image && spec->pull_policy == PULL_NEVER) {
                container_event(container, EVENT_WARNING, "ErrImageNeverPull",
                                "Container image \"%s\" is not present with pull policy of Never",
                                spec->image);
                container_step_failed(
                        container, "ErrImageNeverPull",
                        "image \"%s\" is not on the node, and imagePullPolicy is Never; load the image or change the policy",
                        spec->image);
        } else if (!response->image && container->fetch.pulled)
                container_step_failed(container, "ImageInspectError",
                                      "image \"%s\" was removed right after it was pulled", spec->image);
        else if ((response->image ? save_image_info(container, response->image) : queue_pull(container)) < 0)
                container_step_failed(container, "ImageInspectError", "out of memory");
        else {
                if (response->image && container->fetch.pulled)
                        container_event(
                                container, EVENT_NORMAL, "Pulled",
                                "Successfully pulled image \"%s\" in %s. Image size: %" PRIu64 " bytes.",
                                spec->image,
                                duration_format(clock_monotonic() - container->fetch.pull_began).text,
                                response->image->size);
                else if (response->image)
                        report_present_image(container);
                container->state->has_image = response->image;
                container_step_done(container);
        }
}

int step_fetch_image(Container *container) {
        const ContainerSpec *spec = container->state->spec;

        container->fetch.pulled = container->fetch.asked_providers = false;
        container->fetch.n_tries = 0;
        if (!image_reference_is_valid(spec->image)) {
                container_event(container, EVENT_WARNING, "InspectFailed", "Cannot parse image name \"%s\"",
                                spec->image);
                container_step_failed(
                        container, "InvalidImageName",
                        "\"%s\" is not an image's name; write [REGISTRY/]lower-case-name[:TAG][@DIGEST]",
                        spec->image);
                return 0;
        }
        return spec->pull_policy == PULL_ALWAYS ? queue_pull(container)
                                                : get_image_status(container, spec->image);
}
