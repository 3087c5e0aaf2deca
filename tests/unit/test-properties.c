/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What must hold of the policy code for any input, on seeded ones. */
#include "cgroup/sizing.h"
#include "eviction/decision.h"
#include "helpers.h"
#include "standalone/schedule.h"

#define SEEDS 1000
#define PODS_MAX 10

static const Machine machine = { .cpu_millis = 2000, .memory_bytes = 1000 * MIB, .pids = 4096 };
static unsigned short seed, dice[3];

#define FOREACH_SEED for (seed = 0; dice[0] = dice[1] = dice[2] = seed, seed < SEEDS; seed++)
#define holds(condition) expect_int(AT("seed %u: %s", seed, #condition), !!(condition), true)

static int below(int bound) {
        return (int) (nrand48(dice) % bound);
}

static const char *random_container(Arena *arena, const char *name, bool is_sidecar) {
        int cpu = 1 + below(400), mib = 1 + below(200), kind = below(4), factor = kind == 3 ? 1 : 2;

        return arena_printf(
                arena, "{name: %s, image: i, %s resources: {%s %s}}", name,
                is_sidecar ? "restartPolicy: Always," : "",
                kind >= 1 ? arena_printf(arena, REQUESTS("cpu: %im, memory: %iMi"), cpu, mib) : "",
                kind >= 2 ? arena_printf(arena, LIMITS("cpu: %im, memory: %iMi"), factor * cpu, factor * mib)
                          : "");
}

static PodSpec *random_pod(void) {
        _cleanup_(arena_done) Arena arena = {};
        const char *init = below(2) ? random_container(&arena, "i", below(2)) : "";
        const char *first = random_container(&arena, "a", false);
        const char *second = below(2) ? random_container(&arena, "b", false) : "";
        int priority = below(3);

        return pod_from_spec(
                arena_printf(&arena, INIT_CONTAINERS("%s") CONTAINERS("%s, %s") "priority: %i, %s", init,
                             first, second, priority, below(2) ? "overhead: {cpu: 50m, memory: 20Mi}" : ""));
}

static void test_a_pods_cgroup_has_room_for_each_container(void **state) {
        _cleanup_(config_freep) Config *config = config_new();

        FOREACH_SEED {
                _cleanup_(pod_spec_unrefp) PodSpec *spec = random_pod();
                CgroupLimits pod = pod_limits(spec, config, &machine);
                int64_t overhead = quantity_to_units(resource_get(&spec->overhead, "memory"));

                holds(pod.memory_bytes >= quantity_to_units(pod_request(spec, "memory")));
                FOREACH_ITEM(container, spec->containers) {
                        CgroupLimits own = container_limits(spec, container, config, &machine);
                        int score = container_oom_score_adj(spec, container, machine.memory_bytes);
                        QosClass qos = pod_qos_class(spec);

                        holds(pod.memory_bytes == UNLIMITED ||
                              pod.memory_bytes - overhead >= own.memory_bytes);
                        holds(pod.cpu_quota_usec >= own.cpu_quota_usec && pod.cpu_shares >= own.cpu_shares);
                        holds(qos == QOS_GUARANTEED    ? score == -997
                              : qos == QOS_BEST_EFFORT ? score == 1000
                                                       : score > 0 && score < 1000);
                }
        }
}

static bool runs(const SchedulerPod *entry) {
        return entry->state == SCHEDULING_BOUND || entry->state == SCHEDULING_TERMINATING ||
               entry->result == SCHEDULE_START;
}

/* Pods arrive one by one, and victims take their time to stop. */
static void test_the_scheduler_never_overfills_and_preempts_only_downwards(void **state) {
        _cleanup_(config_freep) Config *config =
                config_from_settings("maxPods: 5\nevictionHard: {memory.available: 0%}");
        static const LocalPolicy policy = {};
        size_t n_preempted = 0;

        FOREACH_SEED {
                _cleanup_(pod_spec_list_done) PodSpecList specs = {};
                _cleanup_(arena_done) Arena arena = {};
                SchedulerNode site = { node_info_standalone(&arena, "n", config, &machine, &policy), &policy,
                                       .may_preempt = true };
                SchedulerPod room[PODS_MAX];

                for (SchedulerPods all = { room }; all.count < PODS_MAX;) {
                        _cleanup_(pod_spec_unrefp) PodSpec *spec = random_pod();
                        int64_t bytes = 0, millis = 0, count = 0;

                        assert_int_equal(pod_spec_list_add(&specs, spec), 0);
                        room[all.count++] = (SchedulerPod){ spec, .since = (usec_t) specs.count };
                        assert_int_equal(schedule(&arena, &site, &all), 0);

                        FOREACH_ITEM(pod, all) {
                                bytes += runs(pod) * quantity_to_units(pod_request(pod->spec, "memory"));
                                millis += runs(pod) * quantity_to_millis(pod_request(pod->spec, "cpu"));
                                count += runs(pod);
                                holds((pod->state == SCHEDULING_PENDING) ==
                                      (pod->result == SCHEDULE_START || pod->result == SCHEDULE_WAIT));
                                holds(pod->result != SCHEDULE_PREEMPT ||
                                      pod->preemptor->priority.value > pod->spec->priority.value);

                                n_preempted += pod->result == SCHEDULE_PREEMPT;
                                if (pod->state == SCHEDULING_TERMINATING && below(2))
                                        pod->state = SCHEDULING_IGNORED;
                                else if (pod->result == SCHEDULE_START || pod->result == SCHEDULE_PREEMPT)
                                        pod->state = pod->result == SCHEDULE_START ? SCHEDULING_BOUND
                                                                                   : SCHEDULING_TERMINATING;
                                pod->result = SCHEDULE_NONE;
                        }
                        holds(bytes <= machine.memory_bytes && millis <= machine.cpu_millis && count <= 5);
                }
        }
        assert_true(n_preempted > SEEDS / 10);
}

static Candidate random_candidate(int64_t id) {
        static const int64_t priorities[] = { -5, 0, 0, 1000, 2000000000 };
        Candidate pod = { id, priorities[below(ELEMENTSOF(priorities))] };

        pod.request = pod.kubelet_request_bytes = 16 * MIB * below(8);
        pod.usage = pod.working_set_bytes = pod.charged_bytes = 16 * MIB * (1 + below(8));
        pod.growth_bytes = below(3) == 0 ? MIB * below(32) : 0;
        return pod;
}

static void test_victims_cover_the_deficit_whatever_the_input_order(void **state) {
        size_t n_victims = 0;

        FOREACH_SEED {
                Candidate pods[PODS_MAX], reversed[PODS_MAX];
                Decision decision = { { SIGNAL_MEMORY, USEC_PER_MINUTE },
                                      { { .hard = 200 * MIB } },
                                      pods,
                                      PODS_MAX },
                         other;
                int64_t available = MIB * below(300), freed = 0;

                decision.observation.by_scope[SCOPE_POD_TREE].available = available;
                decision.observation.by_scope[SCOPE_NODE].available = GIB;
                for (size_t i = 0; i < PODS_MAX; i++)
                        pods[i] = reversed[PODS_MAX - 1 - i] = random_candidate((int64_t) i + 1);
                other = decision;
                other.pods = reversed;
                decide(&decision);
                decide(&other);

                holds(available < 200 * MIB || decision.n_victims == 0);
                for (size_t i = 0; i < PODS_MAX; i++) {
                        holds(pods[i].id == reversed[i].id && pods[i].victim == reversed[i].victim);
                        holds(!pods[i].victim || i == 0 || pods[i - 1].victim || pods[i - 1].spared);
                        freed += pods[i].victim * (pods[i].usage + projected_growth(&decision, &pods[i]));
                        holds(!pods[i].victim || !candidate_is_exempt(&pods[i]));
                        holds(i == 0 || candidate_is_exempt(&pods[i]) || pods[i].usage <= pods[i].request ||
                              pods[i - 1].usage > pods[i - 1].request);
                }
                holds(decision.insufficient ? decision.n_victims == 0 : available + freed >= 200 * MIB);
                n_victims += decision.n_victims;
        }
        assert_true(n_victims > SEEDS / 2);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_a_pods_cgroup_has_room_for_each_container),
                cmocka_unit_test(test_the_scheduler_never_overfills_and_preempts_only_downwards),
                cmocka_unit_test(test_victims_cover_the_deficit_whatever_the_input_order),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
