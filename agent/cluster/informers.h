/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Watches the cluster-wide objects that pods depend on. Services go into the ClusterState, and
 * RuntimeClasses into the AssignedPods. */
#pragma once

#include "cluster/context.h"

typedef struct Informers {
        ClusterContext *cluster;
        Callback on_classes_change;
        void *userdata;

        Watch *services_watch, *classes_watch;
        bool services_listed, classes_listed;

        /* During a list, objects collect in new_services and new_classes. Those replace the current ones
         * once the list is complete. */
        bool listing_services;
        ServiceList new_services;
        json_t *classes, *new_classes; /* by name */
} Informers;

/* on_classes_change is called when the RuntimeClasses have changed, before the manager reconciles. */
int informers_init(Informers *informers, ClusterContext *cluster, Callback on_classes_change,
                   void *userdata);
void informers_done(Informers *informers);
