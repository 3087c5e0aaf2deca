/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Loads and drives bpf/sensor.bpf.c. */
#pragma once

#include "base/error.h"
#include "cgroup/path.h"
#include "policy/shortage.h"

typedef struct BpfSensor BpfSensor;

int bpf_sensor_new(const CgroupPath *tree, BpfSensor **ret, Error *error);
BpfSensor *bpf_sensor_free(BpfSensor *sensor);

/* Readable once a budget is spent, until it is drained. */
int bpf_sensor_fd(const BpfSensor *sensor);
void bpf_sensor_drain(BpfSensor *sensor);

/* A budget counts from the last mark. */
void bpf_sensor_mark(BpfSensor *sensor);
void bpf_sensor_arm(BpfSensor *sensor, Scope scope, int64_t budget_bytes);
