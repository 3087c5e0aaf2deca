/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Each allocation of a task fails in turn. The task must then say so, or else have its usual result: a pod
 * that lost a limit or a security setting in silence would run without it. Leaks are ASan's to find. */
#include <sys/resource.h>
#include <sys/wait.h>

#include "admission/admission.h"
#include "base/log.h"
#include "document/document.h"
#include "document/yaml.h"
#include "helpers.h"
#include "pod-state/record.h"

static size_t countdown; /* to the failure; 0 for none */

static bool fails(void) {
        if (countdown == 0 || --countdown > 0)
                return false;
        errno = ENOMEM;
        return true;
}

/* The linker's --wrap sets these names. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses) */
#define WRAP(type, name, failure, parameters, arguments)              \
        type __real_##name parameters;                                \
        type __wrap_##name parameters;                                \
        type __wrap_##name parameters {                               \
                return fails() ? (failure) : __real_##name arguments; \
        }

WRAP(void *, malloc, NULL, (size_t size), (size))
WRAP(void *, calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, NULL, (void *old, size_t size), (old, size))
WRAP(void *, reallocarray, NULL, (void *old, size_t count, size_t size), (old, count, size))
WRAP(char *, strdup, NULL, (const char *text), (text))
WRAP(char *, strndup, NULL, (const char *text, size_t size), (text, size))
WRAP(int, vasprintf, -1, (char **ret, const char *format, va_list ap), (ret, format, ap))
WRAP(FILE *, open_memstream, NULL, (char **ret, size_t *size), (ret, size))
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses) */

#define POD                                                                                                             \
        "apiVersion: v1\nkind: Pod\nmetadata: {name: p, uid: u, labels: {a: b}}\nspec:\n"                               \
        "  runtimeClassName: r\n  volumes: [{name: v, emptyDir: {medium: Memory}}]\n"                                   \
        "  initContainers: [&base {name: i, image: i, securityContext: {runAsUser: 5, capabilities: {drop: [ALL]}}}]\n" \
        "  containers:\n    - <<: *base\n      name: c\n      env: [{name: A, value: b}]\n"                             \
        "      resources: {limits: {memory: 5Mi}}\n      volumeMounts: [{name: v, mountPath: /v, readOnly: true}]\n"
#define CLASSES                                                                                                                       \
        RUNTIME_CLASS(                                                                                                                \
                "r",                                                                                                                  \
                "handler: h, overhead: {podFixed: {cpu: 1m}}, scheduling: {nodeSelector: {a: b}, tolerations: [{operator: Exists}]}") \
        PRIORITY_CLASS("p", "value: 5, globalDefault: true")                                                                          \
        LIMIT_RANGE("{type: Container, default: {cpu: 1}}")

/* NULL stands for a failure that was reported. */
typedef json_t *Task(void);

static void try_every_failure(Task *task) {
        _cleanup_json_ json_t *usual = task();
        size_t n_reported = 0;

        assert_non_null(usual);
        for (size_t nth = 1, left = 0; left == 0; nth++) {
                _cleanup_json_ json_t *result = NULL;

                countdown = nth;
                result = task();
                left = countdown;
                countdown = 0;

                n_reported += !result;
                if (result && !json_equal(result, usual))
                        fail_msg("with allocation %zu failing: %s\nin place of %s", nth,
                                 json_dumps(result, 0), json_dumps(usual, 0));
        }
        assert_true(n_reported > 0);
}

static json_t *parse_yaml(void) {
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_json_ json_t *documents = yaml_parse(POD CLASSES, strlen(POD CLASSES), &problems);

        return problems_have_errors(&problems) ? NULL : TAKE_PTR(documents);
}

typedef struct Loaded {
        LocalPolicy policy;
        PodSpec *spec;
        bool failed;
} Loaded;

static void loaded_done(Loaded *loaded) {
        local_policy_done(&loaded->policy);
        pod_spec_unref(loaded->spec);
}

static void take(const json_t *written, Problems *problems, void *userdata) {
        _cleanup_(policy_object_unrefp) PolicyObject *object = NULL;
        Loaded *loaded = userdata;

        if (kind_of(written) == KIND_POD)
                loaded->spec = pod_spec_decode(written, problems);
        else if (!(object = policy_object_decode(written, NULL, problems)) ||
                 local_policy_add(&loaded->policy, object, problems) < 0)
                loaded->failed = true;
}

static PodSpec *load_and_admit(void) {
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_(loaded_done) Loaded loaded = {};
        _cleanup_(pod_spec_unrefp) PodSpec *admitted = NULL;

        (void) document_for_each(POD CLASSES, strlen(POD CLASSES), &problems, take, &loaded);
        if (loaded.failed || !loaded.spec || problems_have_errors(&problems) ||
            pod_spec_make_static(loaded.spec, "/p.yaml", "n") < 0)
                return NULL;
        admitted = pod_admit(loaded.spec, &loaded.policy, NULL, &problems);
        return admitted && !admitted->refusal ? TAKE_PTR(admitted) : NULL;
}

/* Without failures, to show what a task has made. */
static json_t *show(const PodSpec *spec) {
        size_t left = countdown;
        json_t *json;

        countdown = 0;
        json = spec ? json_pack("[o, s?, s?]", pod_spec_to_json(spec), spec->runtime_handler,
                                spec->origin.hash)
                    : NULL;
        countdown = left;
        return json;
}

static json_t *admit_pod(void) {
        _cleanup_(pod_spec_unrefp) PodSpec *spec = load_and_admit();

        return show(spec);
}

static char *record_text;

static json_t *read_record(void) {
        _cleanup_(pod_record_done) PodRecord again = {};

        return pod_record_parse(record_text, &again, &(Error){}) < 0 ? NULL : show(again.spec);
}

static json_t *read_config(void) {
        static const char text[] =
                "{apiVersion: kubelet.config.k8s.io/v1beta1, kind: KubeletConfiguration, clusterDNS: [192.0.2.1], "
                "systemReserved: {memory: 1Gi}, evictionHard: {memory.available: 5%}, staticPodPath: /m}";
        _cleanup_(problems_done) Problems problems = {};
        _cleanup_(config_freep) Config *config = config_new();
        size_t left;
        json_t *json;

        if (config)
                (void) document_for_each(text, strlen(text), &problems, config_decode, config);
        if (!config || problems_have_errors(&problems))
                return NULL;

        left = countdown;
        countdown = 0;
        json = config_to_json(config);
        countdown = left;
        return json;
}

static void test_yaml(void **state) {
        try_every_failure(parse_yaml);
}

static void test_admission(void **state) {
        try_every_failure(admit_pod);
}

static void test_configuration(void **state) {
        try_every_failure(read_config);
}

static void test_records(void **state) {
        _cleanup_(pod_spec_unrefp) PodSpec *spec = load_and_admit();
        _cleanup_(config_freep) Config *config = config_new();
        _cleanup_(pod_record_done) PodRecord record = {};

        assert_int_equal(pod_record_init(&record, spec, config), 0);
        record.cgroup = cgroup_pod_path(CGROUP_DRIVER_SYSTEMD, QOS_BURSTABLE, spec->metadata.uid);
        record_text = pod_record_format(&record);

        try_every_failure(read_record);
        free(record_text);
}

static void test_jansson_cannot_lose_a_member(void **state) {
        pid_t child = fork();
        int status;

        if (child == 0) {
                (void) setrlimit(RLIMIT_CORE, &(struct rlimit){});
                log_open(LOG_CRIT);
                json_set_up();
                countdown = 1;
                _exit(!json_object());
        }
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_yaml),
                cmocka_unit_test(test_admission),
                cmocka_unit_test(test_configuration),
                cmocka_unit_test(test_records),
                cmocka_unit_test(test_jansson_cannot_lose_a_member),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
