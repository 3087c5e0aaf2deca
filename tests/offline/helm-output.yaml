---
# Source: shop/templates/class.yaml
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: high
value: 1000

---
# Source: shop/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  ports:
    - port: 80

---
# Source: shop/templates/pod.yaml
apiVersion: v1
kind: Pod
metadata:
  name: web
  namespace: default
  labels:
    helm.sh/chart: shop-0.1.0
    app.kubernetes.io/managed-by: Helm
  annotations:
spec:
  priorityClassName: high
  imagePullSecrets:
  securityContext:
    {}
  nodeSelector:
    {}
  affinity:
    {}
  tolerations:
    []
  containers:
    - name: app
      image: "nginx:1.27"
      env:
      resources:
        limits:
          cpu: 0.5
          memory: 1.34217728e+08

---
# Source: shop/templates/metrics.yaml
# Only with metrics.
