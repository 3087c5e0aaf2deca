/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where systemd's manager is on D-Bus. */
#pragma once

#define SYSTEMD_NAME "org.freedesktop.systemd1"
#define SYSTEMD_PATH "/org/freedesktop/systemd1"
#define SYSTEMD_MANAGER SYSTEMD_NAME ".Manager"
