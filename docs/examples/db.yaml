# Burstable and important. It uses far more than it requested, and then stays as it is.
apiVersion: v1
kind: Pod
metadata:
  name: db
spec:
  priorityClassName: high
  containers:
    - name: main
      image: localhost/workload:1
      command: [hog, hold, "1100"]
      resources:
        requests: {memory: 200Mi}
