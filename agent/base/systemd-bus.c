/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/systemd-bus.h"

#include <stdbool.h>

int bus_open_attached(sd_event *event, sd_bus **ret) {
        int r = sd_bus_open_system(ret);

        if (r >= 0)
                r = sd_bus_set_close_on_exit(*ret, false); /* closing would block on the bus */
        return r < 0 ? r : sd_bus_attach_event(*ret, event, SD_EVENT_PRIORITY_NORMAL);
}
