/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pod/prober.h"

#include "api/pod/environment.h"
#include "pod-state/health-checkpoint.h"
#include "pod/events.h"
#include "pod/redaction.h"
#include "probe/results.h"

#define BROKEN_TRIES 3
#define EVENT_TEXT_MAX 1000

typedef struct Prober {
        Container *container;
        ProbeKind kind;
        uint32_t attempt; /* of the run that is probed */

        Timer timer;
        HandlerCall *check;
        usec_t began; /* when the last check began */
        ProbeStreak streak;
        unsigned n_broken;
        char *message; /* NULL if the last check passed */
} Prober;

static const ProbeSpec *probe_of(const Prober *prober) {
        return &prober->container->state->spec->probes[prober->kind];
}

/* Whether the probe is still wanted, and for the run that the prober was made for. */
static bool is_current(const Prober *prober) {
        const Container *container = prober->container;

        return container->state->current.attempt == prober->attempt &&
               container_wants_probe(&container->pod->state, container->state, prober->kind);
}

static usec_t run_age(const Run *run) {
        return MAX(clock_realtime() - run->started, 0);
}

static void apply_result(const Prober *prober, bool passed) {
        Container *container = prober->container;
        Run *run = &container->state->current;
        Pod *pod = container->pod;

        if (prober->kind == PROBE_READINESS ? run->passes_readiness == passed
                                            : prober->kind == PROBE_LIVENESS && passed)
                return;

        /* Do not stop a container that could not be started again yet. It may have recovered by then. */
        if (!passed && prober->kind != PROBE_READINESS &&
            (pod->state.start_block != START_ALLOWED || pod->state.volumes.setup != SETUP_READY ||
             pod->state.volumes.content_missing || container->state->awaits_csi))
                return;

        if (prober->kind == PROBE_READINESS) {
                run->passes_readiness = passed;
                container_log(container, LOG_INFO, passed ? "Ready." : "Not ready.");
        } else if (passed)
                run->passed_startup = true;
        else {
                run_request_stop(run, prober->kind == PROBE_STARTUP ? STOP_STARTUP : STOP_LIVENESS);
                run->probe_grace_seconds = probe_of(prober)->grace_seconds;
        }

        run->health_known = true;
        health_checkpoint_save(&pod->state);
        pod_wake(pod);
}

static void report(Prober *prober, HandlerResult outcome, const char *text) {
        const char *kind = probe_kind_names[prober->kind];
        const Container *container = prober->container;
        bool is_exec = probe_of(prober)->handler.type == HANDLER_EXEC;
        _cleanup_free_ char *redacted = NULL;

        free(TAKE_PTR(prober->message));
        if (outcome == HANDLER_SUCCESS)
                return;

        redacted = is_exec ? container_redact(container, &container->state->current, text)
                           : pod_redact(container->pod, text);
        text = strempty(redacted);
        prober->message = text_printf("%s probe %s: %.*s", kind,
                                      outcome == HANDLER_WARNING   ? "warning"
                                      : outcome == HANDLER_FAILURE ? "failed"
                                                                   : "errored and resulted in unknown state",
                                      EVENT_TEXT_MAX, text);
        container_event(container, EVENT_WARNING, outcome == HANDLER_WARNING ? "ProbeWarning" : "Unhealthy",
                        "%s", strempty(prober->message));

        /* A command's output is the container's own, and may hold what does not belong in the node's log. */
        if (outcome == HANDLER_FAILURE && (prober->streak.passed || prober->streak.length == 0))
                container_log(container, LOG_INFO, "%s probe failed%s%.*s", kind, is_exec ? "." : ": ",
                              is_exec ? 0 : EVENT_TEXT_MAX, text);
}

static void count_result(const Prober *prober, HandlerResult outcome) {
        ProbeStats **stats = &prober->container->probe_stats[prober->kind];

        *stats = *stats ?: calloc(1, sizeof(ProbeStats));
        if (!*stats)
                return;

        if (outcome == HANDLER_FAILURE)
                (*stats)->n_failed++;
        else if (outcome == HANDLER_ERROR)
                (*stats)->n_unknown++;
        else
                histogram_add(&(*stats)->successes, operation_bounds, clock_monotonic() - prober->began);
}

static void on_checked(void *userdata, HandlerResult outcome, const char *text) {
        Prober *prober = userdata;
        const Run *run = &prober->container->state->current;
        const ProbeSpec *probe = probe_of(prober);
        bool passed = outcome == HANDLER_SUCCESS || outcome == HANDLER_WARNING;

        /* container_sync_probes() frees this prober when the pod plans next. */
        if (!is_current(prober))
                return;

        outcome = outcome == HANDLER_INTERRUPTED ? HANDLER_ERROR : outcome;
        if (outcome == HANDLER_ERROR && ++prober->n_broken < BROKEN_TRIES) {
                timer_set_after(&prober->timer, 100 * USEC_PER_MSEC);
                return;
        }
        prober->n_broken = 0;
        if (!passed && prober->kind != PROBE_LIVENESS && prober->streak.length == 0 &&
            probe_is_early(probe, run_age(run) - (clock_monotonic() - prober->began))) {
                timer_set_after(&prober->timer, PROBE_EARLY_RETRY_USEC);
                return;
        }

        timer_set(&prober->timer, probe_next_time(probe, prober->began, passed));
        count_result(prober, outcome);
        report(prober, outcome, text);
        if (outcome != HANDLER_ERROR && probe_streak_add(&prober->streak, probe, passed))
                apply_result(prober, passed);
}

/* As in the kubelet, a command sees only the variables whose values stand in the spec. */
static void expand_command(Arena *arena, const ContainerSpec *spec, StringList *command) {
        StringMap variables = { .items = arena_new(arena, StringPair, spec->env.count) };
        const char **expanded = arena_new(arena, const char *, command->count);

        if (!variables.items || !expanded)
                return;
        /* Backwards, since a lookup finds the first variable of a name, and the spec's last one counts. */
        for (size_t i = spec->env.count; i > 0; i--)
                variables.items[variables.count++] =
                        (StringPair){ spec->env.items[i - 1].name, strempty(spec->env.items[i - 1].value) };
        for (size_t i = 0; i < command->count; i++)
                expanded[i] = environment_expand(arena, &variables, command->items[i]) ?: command->items[i];
        command->items = expanded;
}

static void on_due(void *userdata) {
        Prober *prober = userdata;
        const Container *container = prober->container;
        const PodContext *context = container->pod->context;
        const ProbeSpec *probe = probe_of(prober);
        _cleanup_(arena_done) Arena arena = {};
        Handler handler = probe->handler;

        if (!is_current(prober))
                return;
        if (handler.type == HANDLER_EXEC)
                expand_command(&arena, container->state->spec, &handler.command);

        const HandlerRequest request = {
                .handler = &handler,
                .container_id = container->state->current.id,
                .container_pid = container->state->current.pid,
                .pod_ip = pod_ips(&container->pod->state, container->pod->node).primary,
                .timeout = probe->timeout_seconds * USEC_PER_SEC,
        };

        /* If the probe cannot run, as when the runtime is down, skip it and count no failure. */
        prober->began = clock_monotonic();
        if ((handler.type == HANDLER_EXEC && !context->runtime->ready) || arena.exhausted ||
            handler_call_start(context->runner, &request, on_checked, prober, &prober->check) < 0)
                timer_set_after(&prober->timer, probe->period_seconds * USEC_PER_SEC);
}

static Prober *prober_free(Prober *prober) {
        if (prober) {
                handler_call_cancel(prober->check);
                timer_done(&prober->timer);
                free(prober->message);
        }
        return mfree(prober);
}

static Prober *prober_new(Container *container, ProbeKind kind) {
        const ProbeSpec *probe = &container->state->spec->probes[kind];
        const Run *run = &container->state->current;
        usec_t delay = probe_first_age(probe, kind) - run_age(run);
        Prober *prober = NEW(Prober, .container = container, .kind = kind, .attempt = run->attempt);

        if (!prober)
                return NULL;
        if (timer_init(&prober->timer, container->pod->node->event, on_due, prober) < 0)
                return prober_free(prober);

        /* A restarted agent must not probe all its containers at once. */
        if (delay <= 0 && !run->started_by_us)
                delay = MIN(probe->period_seconds, 10) * arc4random_uniform(USEC_PER_SEC);
        timer_set_after(&prober->timer, MAX(delay, 0));
        return prober;
}

void container_sync_probes(Container *container) {
        for (ProbeKind kind = 0; kind < PROBE_KIND_COUNT; kind++) {
                Prober **prober = &container->probers[kind];

                if (*prober && !is_current(*prober))
                        *prober = prober_free(*prober);
                if (!*prober && container_wants_probe(&container->pod->state, container->state, kind))
                        *prober = prober_new(container, kind);
                /* The timer expired at a moment when the probe was not wanted. */
                if (*prober && !(*prober)->check && !timer_is_set(&(*prober)->timer))
                        timer_set(&(*prober)->timer, 0);
        }
}

void container_free_probes(Container *container) {
        for (ProbeKind kind = 0; kind < PROBE_KIND_COUNT; kind++) {
                container->probers[kind] = prober_free(container->probers[kind]);
                free(TAKE_PTR(container->probe_stats[kind]));
        }
}

const char *container_probe_message(const Container *container, ProbeKind kind) {
        return container->probers[kind] ? container->probers[kind]->message : NULL;
}
