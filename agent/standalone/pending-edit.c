/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "standalone/pending-edit.h"

#include "api/pod/environment.h"
#include "pod/container.h"
#include "pod/worker.h"
#include "standalone/claims.h"
#include "volume/payload.h"
#include "volume/volumes.h"

static const char *find_missing_content(Arena *arena, const Pod *edit) {
        const ReferencedObjects objects = pod_referenced_objects(arena, edit);
        const PodSpec *spec = edit->record.spec;
        StringMap environment;
        Payload payload;
        Error error;

        FOREACH_ITEM(container, spec->containers)
                if (environment_build(arena, &objects, container, &environment, &error) < 0)
                        return arena_printf(arena, "container \"%s\": %s", container->name, error.message);
        FOREACH_ITEM(volume, spec->volumes)
                if (volume_is_required(spec, volume) &&
                    ((volume_has_content(volume) &&
                      payload_build(arena, &objects, volume, &payload, &error) < 0) ||
                     (volume->type == VOLUME_CLAIM && claims_check(edit, volume->claim_name, &error) < 0)))
                        return arena_strdup(arena, error.message);
        return NULL;
}

bool pending_edit_is_ready(Arena *arena, Pod *old, PodSpec *edited, const char **ret_problem) {
        Pod *edit = static_pod(old)->pending_edit;
        const char *problem = NULL;
        bool has_images = true;

        if (!edit || !streq(edit->record.spec->origin.hash, edited->origin.hash)) {
                static_pod_drop_pending_edit(old);
                edit = pod_new(old->context, edited);
                if (!edit || static_pod_attach(static_pod(old)->owner, edit) < 0) {
                        pod_free(edit);
                        *ret_problem = "out of memory";
                        return false;
                }
                edit->state.is_pending_edit = true;
                static_pod(old)->pending_edit = edit;
                old->view.replacement = edited;
        }

        FOREACH_CONTAINER(container, edit) {
                if (container->state->has_image)
                        continue;
                has_images = false;
                problem = problem ?: container->state->waiting_message;
                if (!problem && container->fetch.pull_began > 0)
                        problem = arena_printf(arena, "image \"%s\" is being pulled",
                                               container->state->spec->image);
        }
        if (runtime_lacks_handler(old->context->runtime, edited->runtime_handler))
                problem = arena_printf(arena, "the runtime has no handler \"%s\"", edited->runtime_handler);
        if (edit->state.volumes.setup != SETUP_READY)
                problem = problem ?: edit->problem;

        *ret_problem = problem ?: find_missing_content(arena, edit);
        return has_images && edit->state.volumes.setup == SETUP_READY && !*ret_problem && !arena->exhausted;
}
