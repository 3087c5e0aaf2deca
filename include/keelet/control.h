/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the daemon and keelctl share. The routes are described in docs/reference/control.md. */
#pragma once

#define KEELET_RUNTIME_DIR "/run/keelet"
#define CONTROL_SOCKET_PATH KEELET_RUNTIME_DIR "/control.sock"

#define OBSERVER_RUNTIME_DIR "/run/keelet-observe"
#define OBSERVER_SOCKET_PATH OBSERVER_RUNTIME_DIR "/control.sock"

#define ROUTE_PREFIX "/v1/" /* and the plural of a kind, for its list */
#define ROUTE_DEVICES "/v1/devices"
#define ROUTE_TOPOLOGY "/v1/topology"
#define ROUTE_VOLUMES "/v1/volumes"
#define ROUTE_EVENTS "/v1/events"
#define ROUTE_IMAGES "/v1/images"
#define ROUTE_STATUS "/v1/status"
#define ROUTE_PODS "/v1/pods"
#define ROUTE_RANK "/v1/rank"
#define ROUTE_MEMORY "/v1/memory"
#define ROUTE_DECISIONS "/v1/decisions"
#define ROUTE_OVERHEAD "/v1/overhead"
#define ROUTE_ADVICE "/v1/advice"
#define ROUTE_FINDINGS "/v1/findings"

/* For POST. */
#define ROUTE_CORDON "/v1/cordon"
#define ROUTE_UNCORDON "/v1/uncordon"
#define ROUTE_DRAIN "/v1/drain"
#define ROUTE_LEAVE "/v1/leave"
#define ROUTE_FORGET "/v1/forget"

/* These follow ROUTE_PODS "/NAMESPACE/NAME". */
#define ROUTE_POD_DETAILS "/details"
#define ROUTE_POD_LOG "/log"
#define ROUTE_POD_EXEC "/exec" /* for POST */

/* These follow a workload's "/v1/PLURAL/NAMESPACE/NAME". */
#define ROUTE_WORKLOAD_HISTORY "/history"
#define ROUTE_WORKLOAD_RESTART "/restart" /* for POST */
#define ROUTE_WORKLOAD_UNDO "/undo"       /* for POST */
