/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The parts of a Service that go into containers' environment variables. */
#pragma once

#include "api/schema.h"

typedef struct ServicePort {
        const char *name;     /* empty for an unnamed port */
        const char *protocol; /* "TCP" */
        uint16_t number;
} ServicePort;

/* One allocation, text included, because a node holds every Service of its cluster. */
typedef struct Service {
        const char *namespace, *name, *cluster_ip;
        ARRAY(ServicePort) ports;
} Service;
typedef ARRAY(Service *) ServiceList;

/* *ret is NULL for a Service without a cluster IP, which gives no variables. -EBADMSG if it is malformed. */
int service_decode(const json_t *json, Service **ret);
Service *service_free(Service *service);
DEFINE_CLEANUP(Service *, service_free)

/* Returns JSON that service_decode() reads back. */
json_t *service_to_json(const Service *service);

void service_list_done(ServiceList *list);
