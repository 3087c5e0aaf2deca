/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Loads and drives bpf/sensor.bpf.c. */
#pragma once

#include "base/error.h"
#include "eviction/shortage.h"
#include "keelet/sensor.h"

typedef struct BpfSensor BpfSensor;

/* Attaches to as many of the wanted attach points as the kernel has, and fails only if that is none. If
 * ATTACH_CHARGE is not among them, *error says why. */
int bpf_sensor_new(AttachPointSet wanted, uint32_t n_accounts, BpfSensor **ret, Error *error);
BpfSensor *bpf_sensor_free(BpfSensor *sensor);

AttachPointSet bpf_sensor_attach_points(const BpfSensor *sensor);

/* The number of events that could not be counted, plus the cgroups that got no account. */
uint64_t bpf_sensor_dropped(const BpfSensor *sensor);

/* Starts counting for a cgroup. NULL if no account is free. */
struct account *bpf_sensor_open_account(BpfSensor *sensor, uint64_t cgroup_id, AccountKind kind);
void bpf_sensor_close_account(BpfSensor *sensor, uint64_t cgroup_id, struct account *account);

/* Adds the time so far of the stalls that have not ended. */
void bpf_sensor_add_open_stalls(const BpfSensor *sensor, const struct account *account,
                                usec_t stall[static CAUSE_COUNT]);

/* The descriptor is readable once a budget is spent, until bpf_sensor_drain(). */
int bpf_sensor_fd(const BpfSensor *sensor);
void bpf_sensor_drain(BpfSensor *sensor);

/* A budget counts the charges since the last bpf_sensor_mark(). bpf_sensor_arm() returns false if the budget
 * is spent already, in which case no wake-up may follow. */
void bpf_sensor_mark(BpfSensor *sensor);
bool bpf_sensor_arm(BpfSensor *sensor, Scope scope, int64_t budget_bytes);
