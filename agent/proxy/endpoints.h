/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which pods get a Service's traffic, and on which port. No I/O. */
#pragma once

#include "proxy/table.h"

/* A pod that has an IPv4 address. */
typedef struct AddressedPod {
        const PodSpec *spec;
        Ipv4Text address;
        bool is_ready, is_terminating;
} AddressedPod;
typedef ARRAY(AddressedPod) AddressedPods;

/* Whether the Service's selector matches the pod, ready or not. */
bool service_selects(const PolicyObject *service, const PodSpec *pod);

bool service_has_endpoint(const PolicyObject *service, const AddressedPod *pod);

/* The pod's port for this port of the Service, or 0 if the pod is no endpoint of it. */
uint16_t service_target_port(const PolicyObject *service, const ServicePortSpec *port,
                             const AddressedPod *pod);

/* An array of "ADDRESS:PORT", or of addresses for a Service without ports. */
json_t *service_endpoints_to_json(const PolicyObject *service, const AddressedPods *pods);
