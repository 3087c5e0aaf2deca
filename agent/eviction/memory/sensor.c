/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "eviction/memory/sensor.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>

/* Some task stalled on memory for 50 ms within a second. */
#define PSI_TRIGGER "some 50000 1000000"

/* A periodic check for what no BPF program reports, such as a driver's memory while kswapd sleeps. */
#define BPF_SWEEP_USEC (60 * USEC_PER_SEC)

/* Pods that are still being removed have accounts too, and a node without a cluster may exceed maxPods. */
#define ACCOUNTS_MIN 256
#define ACCOUNTS_MAX 8192

struct Sensor {
        BpfSensor *bpf;
        Error reason;
        int psi_fds[SCOPE_COUNT];
        int64_t fastest_rate;
};

/* Takes over fd. Without PSI, polling does the job alone. */
static int add_psi_trigger(int fd) {
        return fd >= 0 && write(fd, PSI_TRIGGER, sizeof(PSI_TRIGGER)) >= 0 ? fd : safe_close(fd);
}

Sensor *sensor_new(const EvictionConfig *config, const CgroupPath *tree, int64_t max_pods,
                   const MachineSize *machine) {
        Sensor *sensor =
                NEW(Sensor, .psi_fds = { -EBADF, -EBADF }, .fastest_rate = fastest_growth_rate(machine));

        if (!sensor)
                return NULL;

        error_format(&sensor->reason, 0, "%s",
                     config->sensor == SENSOR_BPF ? "keelet.disabledHooks names charge"
                                                  : "keelet.sensor is set to fallback");
        if (config->sensor == SENSOR_BPF)
                (void) bpf_sensor_new((ATTACH_BIT(ATTACH_COUNT) - 1) & ~config->disabled_hooks,
                                      (uint32_t) CLAMP(2 * max_pods, ACCOUNTS_MIN, ACCOUNTS_MAX),
                                      &sensor->bpf, &sensor->reason);
        if (sensor_kind(sensor) == SENSOR_BPF)
                return sensor;

        sensor->psi_fds[SCOPE_POD_TREE] =
                add_psi_trigger(cgroup_open(tree, "memory.pressure", O_RDWR | O_NONBLOCK));
        sensor->psi_fds[SCOPE_NODE] =
                add_psi_trigger(open("/proc/pressure/memory", O_RDWR | O_NONBLOCK | O_CLOEXEC));
        return sensor;
}

Sensor *sensor_free(Sensor *sensor) {
        if (!sensor)
                return NULL;

        bpf_sensor_free(sensor->bpf);
        for (Scope scope = 0; scope < SCOPE_COUNT; scope++)
                safe_close(sensor->psi_fds[scope]);
        return mfree(sensor);
}

AttachPointSet sensor_attach_points(const Sensor *sensor) {
        return sensor->bpf ? bpf_sensor_attach_points(sensor->bpf) : 0;
}

BpfSensor *sensor_bpf(const Sensor *sensor) {
        return sensor->bpf;
}

SensorKind sensor_kind(const Sensor *sensor) {
        return sensor_attach_points(sensor) & ATTACH_BIT(ATTACH_CHARGE) ? SENSOR_BPF : SENSOR_FALLBACK;
}

const char *sensor_reason(const Sensor *sensor) {
        return sensor_kind(sensor) == SENSOR_BPF ? NULL : sensor->reason.message;
}

void sensor_mark(Sensor *sensor) {
        if (sensor->bpf)
                bpf_sensor_mark(sensor->bpf);
}

/* Returns how long the sensor lets the thread sleep: not at all if a budget is spent. */
static usec_t arm(Sensor *sensor, const SignalObservation *observation, const Thresholds *thresholds) {
        usec_t sleep = BPF_SWEEP_USEC;

        for (Scope scope = 0; scope < SCOPE_COUNT; scope++) {
                const ScopeObservation *observed = &observation->by_scope[scope];

                if (sensor_kind(sensor) != SENSOR_BPF)
                        sleep = MIN(sleep, scope_poll_interval(observed, thresholds, sensor->fastest_rate));
                else if (!bpf_sensor_arm(sensor->bpf, scope,
                                         scope_charge_budget(observed, thresholds, observation->kill_time)))
                        sleep = 0;
        }
        return sleep;
}

WakeCause sensor_wait(Sensor *sensor, const SignalObservation *observation, const Thresholds *thresholds,
                      int wake_fd, usec_t timeout) {
        usec_t allowed = arm(sensor, observation, thresholds), sleep = CLAMP(timeout, 0, allowed);
        struct pollfd fds[] = {
                { .fd = wake_fd, .events = POLLIN },
                { .fd = sensor->bpf ? bpf_sensor_fd(sensor->bpf) : -1, .events = POLLIN },
                { .fd = sensor->psi_fds[SCOPE_POD_TREE], .events = POLLPRI },
                { .fd = sensor->psi_fds[SCOPE_NODE], .events = POLLPRI },
        }, *agent = fds, *bpf = fds + 1, *psi = fds + 2;
        WakeCause cause = allowed == 0 ? WAKE_BPF : WAKE_TIMER;
        eventfd_t count;

        (void) ppoll(fds, ELEMENTSOF(fds),
                     &(struct timespec){ sleep / USEC_PER_SEC, sleep % USEC_PER_SEC * 1000 }, NULL);

        if (agent->revents && eventfd_read(wake_fd, &count) == 0)
                cause = WAKE_AGENT;
        for (Scope scope = 0; scope < SCOPE_COUNT; scope++)
                /* A removed cgroup's trigger reports an error for ever. */
                if (psi[scope].revents & POLLERR)
                        sensor->psi_fds[scope] = safe_close(sensor->psi_fds[scope]);
                else if (psi[scope].revents)
                        cause = WAKE_PSI;
        if (bpf->revents) {
                bpf_sensor_drain(sensor->bpf);
                cause = WAKE_BPF;
        }
        return cause;
}
