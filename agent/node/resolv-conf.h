/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The node's resolv.conf, as pods should get it. */
#pragma once

#include "base/error.h"

/* *ret is empty if the default file is missing. A pod with a network of its own cannot reach a stub resolver
 * on the node's loopback, so for one this gives the servers behind the stub, where systemd-resolved or
 * NetworkManager lists them. */
int resolv_conf_read(const char *path, bool host_network, char **ret, Error *error);
