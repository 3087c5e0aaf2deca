/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads this node's pods from the API server, and checks them with the daemon's own code. */
#include "cluster/claims.h"
#include "keelctl/doctor/facts.h"
#include "keelctl/json-path.h"
#include "kube-client/kubeconfig.h"
#include "volume/persistent-volume.h"

/* One for the list of pods, and one for all their claims. */
#define TIMEOUT_USEC (10 * USEC_PER_SEC)
#define PAGE_SIZE 25

typedef struct PodQuery {
        Facts *facts;
        ClaimFetcher claims;
        json_t *pods; /* an array */
        bool is_listed;

        const char *pod; /* the one that is being checked */
        usec_t deadline;
} PodQuery;

static void add_problem(PodQuery *query, PodProblemKind kind, const char *message) {
        Facts *facts = query->facts;
        PodProblem problem = { kind, query->pod, arena_strdup(&facts->arena, message) };

        if (!ARRAY_PUSH(facts->pods.problems, problem))
                facts->arena.exhausted = true;
}

static void on_claim(void *userdata, const json_t *claim, const json_t *volume, const Error *error) {
        _cleanup_(arena_done) Arena arena = {};
        Storage storage;
        Error refusal;

        if (!volume)
                add_problem(userdata, POD_UNCHECKED, error->message);
        else if (persistent_volume_decode(&arena, volume, &storage, &refusal) < 0)
                add_problem(userdata, POD_UNSUPPORTED, refusal.message);
}

static void check_claim(PodQuery *query, const char *namespace, const char *name) {
        ClaimFetch *fetch = NULL;
        int r = claim_fetch(&query->claims, CLAIM_PERSISTENT_VOLUME, namespace, name, on_claim, query,
                            &fetch);

        while (fetch && run_until(query->claims.event, query->deadline))
                ;
        if (r < 0 || fetch)
                add_problem(
                        query, POD_UNCHECKED,
                        AT("cannot get claim \"%s\": %s", name, r < 0 ? strerror(-r) : "no answer in time"));
        claim_fetch_cancel(fetch);
}

static void check_pod(PodQuery *query, const json_t *object) {
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_spec_decode_assigned(object);
        Facts *facts = query->facts;
        PodAdmitResult result = {};

        facts->pods.count++;
        query->pod = arena_printf(&facts->arena, "%s/%s", strempty(text_at(object, "metadata.namespace")),
                                  strempty(text_at(object, "metadata.name")));
        if (!spec) {
                add_problem(query, POD_UNSUPPORTED, "its name or UID cannot be used");
                return;
        }

        if (spec->refusal)
                add_problem(query, POD_UNSUPPORTED, spec->refusal);
        if (!facts_support_pod(facts, spec, &result))
                add_problem(query, POD_UNSUPPORTED, result.message);
        FOREACH_ITEM(warning, spec->warnings)
                add_problem(query, POD_WARNING, *warning);
        FOREACH_ITEM(volume, spec->volumes)
                if (volume->claim_name)
                        check_claim(query, spec->metadata.namespace, volume->claim_name);
}

static void on_listing(void *userdata) {
        (void) json_array_clear(((PodQuery *) userdata)->pods);
}

/* A mirror pod is checked by its manifest, and a finished pod needs nothing more. */
static void on_pod(void *userdata, const json_t *object) {
        if (!json_object_get(at(object, "metadata.annotations"), ANNOTATION_MIRROR) &&
            !TEXT_IN(text_at(object, "status.phase"), "Succeeded", "Failed"))
                (void) json_array_append_new(((PodQuery *) userdata)->pods, json_deep_copy(object));
}

static void on_listed(void *userdata) {
        ((PodQuery *) userdata)->is_listed = true;
}

static void on_refused(void *userdata, const ApiReply *reply) {
        Facts *facts = ((PodQuery *) userdata)->facts;

        facts->pods.problem = arena_strdup(&facts->arena, reply->message);
}

static void ignore_deletion(void *userdata, const json_t *object) {
}

static int list_pods(PodQuery *query) {
        static const WatchHandlers handlers = { on_listing, on_pod, on_listed, ignore_deletion, on_refused };
        usec_t deadline = clock_monotonic() + TIMEOUT_USEC;
        ApiClient *api = query->claims.api;
        Facts *facts = query->facts;
        Watch *watch = NULL;
        int r = watch_new(query->claims.event, api,
                          &(WatchTarget){ "/api/v1/pods", AT("spec.nodeName=%s", facts->node_name),
                                          PAGE_SIZE, .is_indexed = true },
                          &handlers, query, &watch);

        if (r < 0)
                return r;
        while (!query->is_listed && !facts->pods.problem && !api_problem(api) &&
               run_until(query->claims.event, deadline))
                ;
        watch_free(watch);

        if (!query->is_listed && !facts->pods.problem)
                facts->pods.problem = arena_strdup(
                        &facts->arena, api_problem(api)
                                               ?: AT("%s gave no answer in %s", strempty(api_server(api)),
                                                     duration_format(TIMEOUT_USEC).text));
        return 0;
}

static int ask(Facts *facts, const char *kubeconfig) {
        _cleanup_(sd_event_unrefp) sd_event *event = NULL;
        _cleanup_json_ json_t *pods = json_array();
        PodQuery query = { facts, .pods = pods };
        int r;

        r = sd_event_new(&event);
        if (r < 0)
                return r;
        query.claims.event = event;
        r = api_new(event, kubeconfig, NULL, NULL, &query.claims.api) ?: list_pods(&query);

        query.deadline = clock_monotonic() + TIMEOUT_USEC;
        FOREACH_JSON(pod, query.is_listed ? pods : NULL)
                check_pod(&query, pod);
        api_free(query.claims.api);
        return r;
}

/* The daemon would write the stored certificate's path into the kubeconfig. doctor changes only a copy. */
static int ask_with_stored_certificate(Facts *facts) {
        char directory[] = "/tmp/keelctl-XXXXXX";
        Error error;
        int r = 0;

        if (!mkdtemp(directory))
                return ask(facts, facts->credential.path);

        const FilePath copy = file_path("%s/kubeconfig", directory);
        if (kubeconfig_write_for(facts->credential.path, copy.text, facts->credential.stored_certificate,
                                 &error) < 0)
                facts->pods.problem = arena_strdup(&facts->arena, error.message);
        else
                r = ask(facts, copy.text);
        (void) unlink(copy.text);
        (void) rmdir(directory);
        return r;
}

int facts_ask_api_server(Facts *facts) {
        if (!facts->credential.path)
                return 0;
        if (facts->credential.error < 0) {
                facts->pods.problem = "the kubeconfig cannot be used";
                return 0;
        }

        return facts->credential.stored_certificate ? ask_with_stored_certificate(facts)
                                                    : ask(facts, facts->credential.path);
}
