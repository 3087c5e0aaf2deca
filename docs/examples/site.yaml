# A web server with two replicas, on port 8080 of the node, and a directory that outlives them.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: site
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: site
spec:
  type: LoadBalancer
  selector: {app: site}
  ports:
    - {port: 8080, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: site
spec:
  replicas: 2
  selector:
    matchLabels: {app: site}
  template:
    metadata:
      labels: {app: site}
    spec:
      containers:
        - name: main
          image: localhost/workload:1
          command: [sh, -c, "date >>/srv/index.html; trap exit TERM; httpd -f -p 80 -h /srv & wait"]
          ports:
            - {name: http, containerPort: 80}
          readinessProbe:
            httpGet: {port: http}
          resources:
            requests: {cpu: 10m, memory: 8Mi}
            limits: {memory: 32Mi}
          volumeMounts:
            - {name: pages, mountPath: /srv}
      volumes:
        - name: pages
          persistentVolumeClaim: {claimName: site}
