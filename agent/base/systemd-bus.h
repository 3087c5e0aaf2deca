/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The D-Bus system bus, and the names of systemd's manager on it. */
#pragma once

#include <systemd/sd-bus.h>

#define SYSTEMD_NAME "org.freedesktop.systemd1"
#define SYSTEMD_PATH "/org/freedesktop/systemd1"
#define SYSTEMD_MANAGER SYSTEMD_NAME ".Manager"

/* Connects to the system bus from the event loop. On failure, *ret may still hold a connection to close. */
int bus_open_attached(sd_event *event, sd_bus **ret);
