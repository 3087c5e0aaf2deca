# BestEffort: it asks for nothing.
apiVersion: v1
kind: Pod
metadata:
  name: idle
spec:
  priorityClassName: high
  containers:
    - name: main
      image: localhost/workload:1
