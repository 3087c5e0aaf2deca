/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Settles the intents that a crash or a cancelled pull has left behind; see pull-record-files.h. */
#pragma once
#include "pod-state/view.h"

/* One with only its view set is ready for use. */
typedef struct IntentResolver {
        const NodeView *view;
        GrpcCall *call;
        json_t *paths;
} IntentResolver;

/* Call it every few seconds. It asks the runtime only if an intent is left over. */
void intent_resolver_check(IntentResolver *resolver);
void intent_resolver_done(IntentResolver *resolver);
