/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Everything that "keelctl doctor" reads about a node. Reading it changes nothing. */
#pragma once

#include "admission/support.h"
#include "base/error.h"
#include "config/config.h"
#include "cri/features.h"
#include "cri/small-node.h"
#include "document/file-reports.h"
#include "keelctl/doctor/flags.h"
#include "keelctl/event-loop.h"
#include "kube-client/pki.h"
#include "node/machine.h"

#define DEFAULTS_FILE "/etc/default/keelet"

/* Where the flags come from that the checks assume. keelctl's own options override them. */
typedef enum FlagOrigin {
        ORIGIN_DEFAULTS_FILE,
        ORIGIN_KEELET,
        ORIGIN_KUBELET,
        ORIGIN_KUBEADM,
} FlagOrigin;

typedef struct Credential {
        const char *path; /* NULL if none is named */
        int error;        /* a negative errno if the kubeconfig cannot be used */
        const char *problem, *server;
        bool has_token;
        const char *exec_command; /* NULL without an exec plugin */
        bool lacks_program;       /* of that plugin */
        Validity validity;        /* zero without a certificate */
        /* The path of a certificate that takes the place of the kubeconfig's, or NULL. */
        const char *stored_certificate;
} Credential;

typedef struct RuntimeFacts {
        bool is_forbidden;   /* to this user */
        const char *problem; /* NULL if the runtime is ready */
        const char *name, *version, *socket, *network_problem;
        bool gets_default_network; /* see default-network.h */
        const char *default_network_problem;
        CgroupDriver driver;
        RuntimeFeatures features; /* with the default handler */
        SmallNodeState small_node;
        const char *plugin_directory;
        StringList missing_plugins; /* that the CNI configuration names */
} RuntimeFacts;

typedef struct PodVolume {
        const char *pod, *kind, *name; /* the kind as in the kubelet's directories: "csi" */
        bool is_device;
} PodVolume;

typedef enum PodProblemKind {
        POD_UNSUPPORTED, /* keelet would not start its containers again */
        POD_WARNING,     /* it would run, but without something */
        POD_UNCHECKED,
} PodProblemKind;

typedef struct PodProblem {
        PodProblemKind kind;
        const char *pod, *message;
} PodProblem;

/* The pods that the API server has for this node, except for finished pods and mirror pods. */
typedef struct AssignedPodFacts {
        const char *problem; /* why they could not be listed; NULL if they were */
        size_t count;
        ARRAY(PodProblem) problems;
} AssignedPodFacts;

typedef struct Facts {
        Arena arena;
        usec_t now; /* real time */

        const char *kernel;
        const char *cgroup_problem; /* NULL if there is none */
        bool has_systemd, has_dbus, has_btf, is_locked_down, has_psi;
        Machine machine;
        StringList processes; /* their names; on the heap, like the other arrays */

        /* Set by the caller: keelet would get the kubelet's command line and nothing else. */
        bool as_kubelet;
        FlagOrigin origin;
        bool unit_follows_kubeadm;
        AgentFlags flags;   /* that keelet would run with */
        AgentFlags kubelet; /* of a running kubelet */

        Config *config; /* with the defaults for settings that have an error */
        FileReports config_reports;
        const char *forbidden_config; /* a file of it that this user may not read, or NULL */
        const char *node_name;
        bool node_name_is_bad;
        bool name_servers_are_local; /* pods would get only name servers on loopback */

        Credential credential, bootstrap;
        Problems provider_problems;          /* of the image credential providers */
        const char *forbidden_provider_file; /* one that this user may not read, or NULL */
        RuntimeFacts runtime;
        AssignedPodFacts pods;

        json_t *manifest_problems; /* as problems_append_json() makes them */
        StringList
                forbidden_manifests; /* the files and directories among those that this user may not read */
        bool pods_are_forbidden;
        ARRAY(PodVolume) volumes;
        StringList csi_drivers;
} Facts;

/* A path that is NULL is taken from the node's flags. Fails only when out of memory. */
int facts_gather(Facts *facts, const char *config, const char *kubeconfig);
void facts_done(Facts *facts);

/* The parts of facts_gather() that have files of their own. The first comes before the others. */
int facts_ask_runtime(Facts *facts);
int facts_read_static_pods(Facts *facts);
int facts_ask_api_server(Facts *facts);

/* Whether keelet would run the pod on this node. A runtime that did not answer is taken to support it. */
bool facts_support_pod(const Facts *facts, const PodSpec *spec, PodAdmitResult *result);

/* The mode is as for access(). The path may be NULL. */
static inline bool is_forbidden(const char *path, int mode) {
        return path && access(path, mode) < 0 && errno == EACCES;
}

/* Appends a copy of the word. Sets arena->exhausted when out of memory. */
static inline void string_list_add(StringList *words, Arena *arena, const char *word) {
        const char *copy = arena_strdup(arena, word);

        if (copy && !ARRAY_PUSH(*words, copy))
                arena->exhausted = true;
}
