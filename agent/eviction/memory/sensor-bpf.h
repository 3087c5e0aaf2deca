/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Loads and drives bpf/sensor.bpf.c. */
#pragma once

#include "base/error.h"
#include "eviction/shortage.h"
#include "keelet/sensor.h"

typedef struct BpfSensor BpfSensor;

/* Attaches as many of the wanted hooks as the kernel has, and fails only if that is none. If the charge hook
 * is not among them, *error says why. */
int bpf_sensor_new(HookSet wanted, uint32_t n_accounts, BpfSensor **ret, Error *error);
BpfSensor *bpf_sensor_free(BpfSensor *sensor);

HookSet bpf_sensor_hooks(const BpfSensor *sensor);

/* Events that could not be booked, and cgroups that got no account. */
uint64_t bpf_sensor_dropped(const BpfSensor *sensor);

/* NULL if none is free. */
struct account *bpf_sensor_open_account(BpfSensor *sensor, uint64_t cgroup_id, AccountKind kind);
void bpf_sensor_close_account(BpfSensor *sensor, uint64_t cgroup_id, struct account *account);

/* Adds the time so far of the stalls that have not ended. */
void bpf_sensor_add_open_stalls(const BpfSensor *sensor, const struct account *account,
                                usec_t stall[static CAUSE_COUNT]);

/* Readable once a budget is spent, until it is drained. */
int bpf_sensor_fd(const BpfSensor *sensor);
void bpf_sensor_drain(BpfSensor *sensor);

/* A budget counts from the last mark. Arming gives false if it is spent already, which may wake nobody. */
void bpf_sensor_mark(BpfSensor *sensor);
bool bpf_sensor_arm(BpfSensor *sensor, Scope scope, int64_t budget_bytes);
