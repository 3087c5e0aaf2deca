/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Puts the eviction thread to sleep until memory should be checked again. It uses BPF, or else falls back to
 * PSI triggers and polling. */
#pragma once

#include "cgroup/path.h"
#include "eviction/eviction.h"
#include "eviction/margin.h"
#include "eviction/memory/sensor-bpf.h"

typedef struct Sensor Sensor;

/* If BPF is wanted and cannot count charges, the result is the fallback sensor. NULL when out of memory. */
Sensor *sensor_new(const EvictionConfig *config, const CgroupPath *tree, int64_t max_pods,
                   const MachineSize *machine);
Sensor *sensor_free(Sensor *sensor);

SensorKind sensor_kind(const Sensor *sensor);
/* Why the fallback sensor is in use; NULL with BPF. */
const char *sensor_reason(const Sensor *sensor);

/* The fallback sensor may have some BPF programs attached too. With none, sensor_bpf() is NULL. */
AttachPointSet sensor_attach_points(const Sensor *sensor);
BpfSensor *sensor_bpf(const Sensor *sensor);

/* Call this before making the observation that the next sensor_wait() is given. */
void sensor_mark(Sensor *sensor);

/* Sleeps until memory may have changed enough to matter, wake_fd (an eventfd) is written to, or the timeout
 * passes. Allocates nothing. */
WakeCause sensor_wait(Sensor *sensor, const SignalObservation *observation, const Thresholds *thresholds,
                      int wake_fd, usec_t timeout);
