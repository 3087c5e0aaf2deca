# Unimportant, and takes memory as fast as it can until something stops it.
apiVersion: v1
kind: Pod
metadata:
  name: batch
spec:
  priorityClassName: low
  containers:
    - name: main
      image: localhost/workload:1
      command: [hog, grow]
      resources:
        requests: {memory: 100Mi}
