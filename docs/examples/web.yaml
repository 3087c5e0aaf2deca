# Guaranteed: its cgroup gets both containers' limits plus the RuntimeClass's overhead.
apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  runtimeClassName: sandboxed
  containers:
    - name: app
      image: localhost/workload:1
      resources:
        limits: {cpu: 300m, memory: 100Mi}
    - name: proxy
      image: localhost/workload:1
      resources:
        limits: {cpu: 700m, memory: 100Mi}
