# SPDX-License-Identifier: GPL-2.0-or-later
"""Seeded pods and policies. Values come from short lists, so that they often meet a bound exactly."""
AMOUNTS = {
    "cpu": ["0", "1m", "50m", "0.1", "250m", "500m", "1", "1500m", 2, "4"],
    "memory": ["0", "1Mi", "64M", "64Mi", "0.125Gi", "256Mi", "5e8", "1Gi", 2 << 30, "4Gi"],
    "ephemeral-storage": ["0", "1Mi", "100Mi", "500Mi", "1G", "1Gi", "2Gi", "4Gi", "8Gi", "16Gi"],
    "hugepages-2Mi": ["0", "2Mi", "2Mi", "4Mi", "4Mi", "8Mi", "8Mi", "16Mi", "32Mi", "64Mi"],
}
SHARES = {"cpu": 0.7, "memory": 0.7, "ephemeral-storage": 0.15, "hugepages-2Mi": 0.04}
BUILT_IN = ["system-cluster-critical", "system-node-critical"]


class Generator:
    def __init__(self, random, namespace):
        self.random = random
        self.namespace = namespace

    def chance(self, share):
        return self.random.random() < share

    def some(self, **candidates):
        """Each value is (how often it is there, how to make it)."""
        return {key: make() for key, (share, make) in candidates.items() if self.chance(share)}

    def one_of(self, *values):
        return lambda: self.random.choice(values)

    def ascending(self, fields, shares=SHARES):
        """Resource lists that are nearly always in order. Each field is (how often, lowest step, highest step)."""
        lists = {}
        for resource, share in shares.items():
            if not self.chance(share):
                continue
            steps = [self.random.randint(low, high) for _, low, high in fields.values()]
            if self.chance(0.97):
                steps.sort()
            if self.chance(0.9 if resource.startswith("huge") else 0.2):
                steps = [steps[-1]] * len(steps)
            for (field, (share, _, _)), step in zip(fields.items(), steps):
                if self.chance(share):
                    lists.setdefault(field, {})[resource] = AMOUNTS[resource][step]
        return lists

    def thing(self, version, kind, name, **fields):
        namespace = {"namespace": self.namespace} if version == "v1" else {}
        return {"apiVersion": version, "kind": kind, "metadata": {"name": name} | namespace} | fields

    def class_name(self, number):
        return f"{self.namespace}-{number}"

    def selector(self):
        return self.some(disk=(0.6, self.one_of("ssd", "ssd", "ssd", "hdd")), zone=(0.4, self.one_of("a", "a", "")))

    def toleration(self):
        toleration = self.some(key=(0.93, self.one_of("a", "b")), operator=(0.6, self.one_of("Exists", "Equal")),
                               effect=(0.7, self.one_of("NoSchedule", "NoExecute", "PreferNoSchedule")))
        if "key" not in toleration and self.chance(0.9):
            toleration["operator"] = "Exists"
        if self.chance(0.02 if toleration.get("operator") == "Exists" else 0.7):
            toleration["value"] = self.random.choice(["x", "y"])
        if self.chance(0.5 if toleration.get("effect") == "NoExecute" else 0.01):
            toleration["tolerationSeconds"] = self.random.choice([0, 30, 60])
        return toleration

    def tolerations(self):
        return [self.toleration() for _ in range(self.random.randint(1, 3))]

    def overhead(self):
        return self.some(cpu=(0.8, self.one_of("250m", "0.25", "50m")), memory=(0.8, self.one_of("64Mi", "120Mi")))

    def runtime_class(self, number):
        scheduling = (0.7, lambda: self.some(nodeSelector=(0.7, self.selector), tolerations=(0.7, self.tolerations)))
        return self.thing("node.k8s.io/v1", "RuntimeClass", self.class_name(number), handler="runc",
                          **self.some(overhead=(0.75, lambda: {"podFixed": self.overhead()}), scheduling=scheduling))

    def priority_class(self, number):
        value = self.random.choice([-2 ** 31, -10, 0, 0, 1000, 1000, 1000, 10 ** 9, 10 ** 9, 10 ** 9 + 1])
        return self.thing("scheduling.k8s.io/v1", "PriorityClass", self.class_name(number), value=value,
                          **self.some(globalDefault=(0.5 if number == 0 else 0, lambda: True),
                                      preemptionPolicy=(0.4, self.one_of("Never", "PreemptLowerPriority"))))

    def limit_item(self, kind):
        defaults = 0.6 if kind == "Container" else 0.01
        item = self.ascending({"min": (0.3, 0, 2), "defaultRequest": (defaults, 1, 5), "default": (defaults, 4, 8),
                               "max": (0.3, 7, 9)})
        if self.chance(0.2):
            item["maxLimitRequestRatio"] = {self.random.choice(["cpu", "memory"]): self.one_of("1", 2, "2.5", "20")()}
        return item | {"type": kind}

    def limit_ranges(self):
        """Only one has defaults, because an API server applies those of several in no fixed order."""
        kinds = [[kind for kind, share in [("Container", 0.8), ("Pod", 0.2)] if self.chance(share)],
                 ["Pod"] * self.chance(0.2)]
        return [self.thing("v1", "LimitRange", f"range-{number}", spec={"limits": list(map(self.limit_item, types))})
                for number, types in enumerate(kinds) if types]

    def policy(self):
        return [make(number) for make in (self.runtime_class, self.priority_class) for number in range(3)] + \
            self.limit_ranges()

    def scope_rule(self):
        operator = self.random.choice(["In", "NotIn", "Exists", "DoesNotExist"])
        values = {"values": [self.class_name(self.random.randrange(3))]} if "In" in operator else {}
        return {"scopeName": "PriorityClass", "operator": operator} | values

    def quota(self, number):
        cpu, memory = self.one_of("2", "4500m", "12"), self.one_of("1Gi", "4Gi", "12Gi")
        pods = self.one_of(0, 3, 6, "9")
        hard = self.some(**{"pods": (0.4, pods), "count/pods": (0.1, pods), "cpu": (0.1, cpu), "memory": (0.1, memory),
                            "requests.cpu": (0.3, cpu), "requests.memory": (0.3, memory), "limits.cpu": (0.2, cpu),
                            "limits.memory": (0.2, memory), "requests.ephemeral-storage": (0.1, memory),
                            "limits.ephemeral-storage": (0.1, memory), "hugepages-2Mi": (0.1, self.one_of("4Mi"))})
        scope = self.one_of("Terminating", "NotTerminating", "BestEffort", "NotBestEffort", "PriorityClass")
        scopes = self.some(scopes=(0.35, lambda: [scope()]),
                           scopeSelector=(0.3, lambda: {"matchExpressions": [self.scope_rule()]}))
        return self.thing("v1", "ResourceQuota", f"quota-{number}", spec={"hard": hard or {"pods": 5}} | scopes)

    def container(self, name, **fields):
        resources = self.ascending({"requests": (0.6, 0, 6), "limits": (0.7, 3, 8)}) if self.chance(0.75) else {}
        return {"name": name, "image": "image", "resources": resources} | fields

    def init_containers(self):
        return [self.container(f"init-{number}", **self.some(restartPolicy=(0.4, lambda: "Always")))
                for number in range(self.random.randint(1, 3))]

    def pod_resources(self):
        """Never without cpu and memory: such a pod is BestEffort to an API server, and on purpose not to keelet."""
        while True:
            resources = self.ascending({"requests": (0.5, 6, 9), "limits": (0.7, 8, 9)},
                                       SHARES | {"ephemeral-storage": 0.02})
            if any({"cpu", "memory"} & amounts.keys() for amounts in resources.values()):
                return resources

    def pod(self, number):
        names = [self.class_name(n) for n in range(3)] * 8 + ["missing"]
        spec = self.some(
            initContainers=(0.25, self.init_containers),
            resources=(0.12, self.pod_resources),
            runtimeClassName=(0.5, self.one_of(*names)), overhead=(0.04, self.overhead),
            priorityClassName=(0.5, self.one_of(*names, *BUILT_IN)), priority=(0.05, self.one_of(0, 1000)),
            preemptionPolicy=(0.05, self.one_of("Never", "PreemptLowerPriority")),
            nodeSelector=(0.3, self.selector), tolerations=(0.35, self.tolerations),
            activeDeadlineSeconds=(0.3, lambda: 600))
        containers = [self.container(f"main-{n}") for n in range(self.random.choice([1, 1, 1, 2, 3]))]
        return self.thing("v1", "Pod", f"pod-{number}", spec=spec | {"containers": containers})
