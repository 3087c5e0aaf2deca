/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads the manifests, staticPodURL and the local policy, and admits their pods as the daemon would. */
#include "admission/admission.h"
#include "keelctl/doctor/facts.h"
#include "standalone/sources.h"
#include "standalone/url-poller.h"

typedef struct StaticPodCheck {
        Facts *facts;
        Sources sources;
        SourceSettings settings;
        UrlPoller *poller;
        bool is_fetched;
} StaticPodCheck;

static void check_done(StaticPodCheck *check) {
        url_poller_free(check->poller);
        sources_done(&check->sources);
}

static void on_fetched(void *userdata, const Text *body, const char *failure) {
        StaticPodCheck *check = userdata;

        (void) sources_take_body(&check->sources, &check->settings, body, failure, 0);
        check->is_fetched = true;
}

static int fetch_url(StaticPodCheck *check) {
        _cleanup_(sd_event_unrefp) sd_event *event = NULL;
        int r = sd_event_new(&event);

        r = r < 0 ? r : url_poller_new(event, check->facts->config, on_fetched, check, &check->poller);
        check->settings.url = url_poller_name(check->poller);
        while (r >= 0 && !check->is_fetched)
                r = sd_event_run(event, UINT64_MAX);
        return MIN(r, 0);
}

static void add_refusal(Facts *facts, const char *file, const char *message) {
        _cleanup_(problems_done) Problems problems = {};

        problem_refusal(&problems, "", "%s", message);
        problems_append_json(&problems, file, &facts->manifest_problems);
}

static int admit(const StaticPodCheck *check, const PodSpec *wanted) {
        _cleanup_(problems_done) Problems problems = {};
        LocalPolicy policy = check->sources.policy;
        Facts *facts = check->facts;
        PodAdmitResult result = {};

        policy.in_cluster = check->settings.in_cluster;
        _cleanup_(pod_spec_unrefp) PodSpec *spec = pod_admit(wanted, &policy, &facts->machine, &problems);
        if (!spec)
                return -ENOMEM;

        /* The cluster may have the RuntimeClass that local policy lacks. */
        FOREACH_ITEM(problem, problems)
                if (problem->severity == SEVERITY_REFUSAL &&
                    !(policy.in_cluster && streq(problem->path, "spec.runtimeClassName")))
                        add_refusal(facts, wanted->origin.file,
                                    AT("%s: %s", problem->path, problem->message));
        if (!facts_support_pod(facts, spec, &result))
                add_refusal(facts, wanted->origin.file, result.message);
        return 0;
}

static void check_skipped_files(const StaticPodCheck *check) {
        FOREACH_ITEM(report, check->sources.manifests.reports) {
                const FieldPath pod = sources_find_skipped_pod(&check->sources, &check->settings, report);

                if (!isempty(pod.text))
                        add_refusal(
                                check->facts, report->path,
                                AT("the kubelet runs pod %s from this file, which keelet skips as %s; rename or remove it",
                                   pod.text, report->skipped));
        }
}

int facts_read_static_pods(Facts *facts) {
        _cleanup_(check_done)
                StaticPodCheck check = { facts, .settings = {
                                                        .manifest_path = facts->config->static_pod_path,
                                                        .policy_path = facts->config->policy_dir,
                                                        .node_name = facts->node_name,
                                                        .in_cluster = facts->config->kubeconfig,
                                                        .is_quiet = true,
                                                } };
        _cleanup_json_ json_t *skipped = json_array();
        const Sources *sources = &check.sources;

        if ((facts->config->static_pod_url && fetch_url(&check) < 0) ||
            sources_scan(&check.sources, &check.settings, 0) == -ENOMEM)
                return -ENOMEM;

        facts->manifest_problems = json_array();
        file_reports_append_json(&sources->policy_files.reports, &facts->manifest_problems, &skipped);
        file_reports_append_json(&sources->manifests.reports, &facts->manifest_problems, &skipped);
        file_reports_append_json(&sources->urls.reports, &facts->manifest_problems, &skipped);

        FOREACH_JSON(problem, facts->manifest_problems)
                if (is_forbidden(json_get_string(problem, "file"), R_OK))
                        string_list_add(&facts->forbidden_manifests, &facts->arena,
                                        json_get_string(problem, "file"));

        FOREACH_ITEM(spec, sources->wanted)
                if (!(*spec)->refusal && admit(&check, *spec) < 0)
                        return -ENOMEM;
        if (string_list_has(&facts->processes, "kubelet"))
                check_skipped_files(&check);
        return facts->manifest_problems ? 0 : -ENOMEM;
}
