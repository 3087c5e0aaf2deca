---
# Source: shop/templates/db.yaml
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: shop-db
  labels:
    app.kubernetes.io/instance: shop
    app.kubernetes.io/managed-by: Helm
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: db
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: api
---
# Source: shop/templates/account.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: shop
  labels:
    app.kubernetes.io/instance: shop
    app.kubernetes.io/managed-by: Helm
automountServiceAccountToken: false
---
# Source: shop/templates/db.yaml
apiVersion: v1
kind: Secret
metadata:
  name: shop-db
  labels:
    app.kubernetes.io/instance: shop
    app.kubernetes.io/managed-by: Helm
type: Opaque
data:
  password: c2VzYW1l
---
# Source: shop/templates/api.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: shop-api
  labels:
    app.kubernetes.io/instance: shop
    app.kubernetes.io/managed-by: Helm
data:
  DB_HOST: shop-db-0.shop-db
---
# Source: shop/templates/site.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: shop-site
  labels:
    app.kubernetes.io/instance: shop
    app.kubernetes.io/managed-by: Helm
data:
  index.html: |
    welcome
  web.sh: |
    #!/bin/sh
    printf 'Content-Type: text/plain\r\n\r\n'
    wget -qO- "http://shop-api/cgi-bin/order?$QUERY_STRING"
  api.sh: |
    #!/bin/sh
    printf 'Content-Type: text/plain\r\n\r\n'
    [ -z "$QUERY_STRING" ] || { echo "$QUERY_STRING" >>/uploads/receipts; sync /uploads/receipts /uploads; }
    wget -qO- "http://$DB_HOST:8080/cgi-bin/order?$QUERY_STRING"
  db.sh: |
    #!/bin/sh
    printf 'Content-Type: text/plain\r\n\r\n'
    [ -z "$QUERY_STRING" ] || { echo "$QUERY_STRING" >>/data/orders; sync /data/orders /data; }
    cat /data/orders
---
# Source: shop/templates/api.yaml
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: shop-uploads
  labels:
    app.kubernetes.io/instance: shop
    app.kubernetes.io/managed-by: Helm
spec:
  accessModes:
    - ReadWriteOnce
  resources:
    requests:
      storage: "100Mi"
---
# Source: shop/templates/db.yaml
apiVersion: v1
kind: Service
metadata:
  name: shop-db
  labels:
    app.kubernetes.io/instance: shop
    app.kubernetes.io/managed-by: Helm
spec:
  clusterIP: None
  ports:
    - port: 8080
  selector:
    app.kubernetes.io/name: db
---
# Source: shop/templates/api.yaml
apiVersion: v1
kind: Service
metadata:
  name: shop-api
  labels:
    app.kubernetes.io/instance: shop
    app.kubernetes.io/managed-by: Helm
spec:
  ports:
    - name: http
      port: 80
      targetPort: http
  selector:
    app.kubernetes.io/name: api
---
# Source: shop/templates/web.yaml
apiVersion: v1
kind: Service
metadata:
  name: shop-web
  labels:
    app.kubernetes.io/instance: shop
    app.kubernetes.io/managed-by: Helm
spec:
  type: NodePort
  ports:
    - name: http
      port: 80
      targetPort: http
      nodePort: 30080
  selector:
    app.kubernetes.io/name: web
---
# Source: shop/templates/web.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop-web
  labels:
    app.kubernetes.io/instance: shop
    app.kubernetes.io/managed-by: Helm
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: web
  template:
    metadata:
      annotations:
      labels:
        app.kubernetes.io/name: web
        app.kubernetes.io/instance: shop
    spec:
      serviceAccountName: shop
      containers:
        - name: main
          image: "localhost/workload:1"
          imagePullPolicy: IfNotPresent
          command: [sh, -c, "trap exit TERM; httpd -f -p 8080 -h /srv & wait"]
          ports:
            - name: http
              containerPort: 8080
          readinessProbe:
            tcpSocket:
              port: http
          env:
            - name: RELEASE
              value: "1"
          resources:
            requests:
              cpu: 50m
              memory: 16Mi
            limits:
              cpu: "1"
              memory: 64Mi
          volumeMounts:
            - name: site
              mountPath: /srv
      volumes:
        - name: site
          configMap:
            name: shop-site
            defaultMode: 0755
            items:
              - key: index.html
                path: index.html
              - key: web.sh
                path: cgi-bin/order
---
# Source: shop/templates/api.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop-api
  labels:
    app.kubernetes.io/instance: shop
    app.kubernetes.io/managed-by: Helm
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: api
  template:
    metadata:
      annotations:
      labels:
        app.kubernetes.io/name: api
        app.kubernetes.io/instance: shop
    spec:
      serviceAccountName: shop
      containers:
        - name: main
          image: "localhost/workload:1"
          imagePullPolicy: IfNotPresent
          command: [sh, -c, "trap exit TERM; httpd -f -p 8080 -h /srv & wait"]
          ports:
            - name: http
              containerPort: 8080
          readinessProbe:
            tcpSocket:
              port: http
          envFrom:
            - configMapRef:
                name: shop-api
          env:
            - name: ACCOUNT
              valueFrom:
                fieldRef:
                  fieldPath: spec.serviceAccountName
          resources:
            requests:
              cpu: 50m
              memory: 16Mi
            limits:
              cpu: "1"
              memory: 64Mi
          volumeMounts:
            - name: site
              mountPath: /srv
            - name: uploads
              mountPath: /uploads
      volumes:
        - name: site
          configMap:
            name: shop-site
            defaultMode: 0755
            items:
              - key: index.html
                path: index.html
              - key: api.sh
                path: cgi-bin/order
        - name: uploads
          persistentVolumeClaim:
            claimName: shop-uploads
---
# Source: shop/templates/db.yaml
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: shop-db
  labels:
    app.kubernetes.io/instance: shop
    app.kubernetes.io/managed-by: Helm
spec:
  serviceName: shop-db
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: db
  template:
    metadata:
      annotations:
      labels:
        app.kubernetes.io/name: db
        app.kubernetes.io/instance: shop
    spec:
      serviceAccountName: shop
      securityContext:
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
      containers:
        - name: main
          image: "localhost/workload:1"
          imagePullPolicy: IfNotPresent
          command: [sh, -c, "trap exit TERM; httpd -f -p 8080 -h /srv & wait"]
          ports:
            - name: http
              containerPort: 8080
          readinessProbe:
            tcpSocket:
              port: http
          env:
            - name: PASSWORD
              valueFrom:
                secretKeyRef:
                  name: shop-db
                  key: password
            - name: RELEASE
              value: "1"
          resources:
            requests:
              cpu: 50m
              memory: 16Mi
            limits:
              cpu: "1"
              memory: 64Mi
          volumeMounts:
            - name: site
              mountPath: /srv
            - name: data
              mountPath: /data
      volumes:
        - name: site
          configMap:
            name: shop-site
            defaultMode: 0755
            items:
              - key: index.html
                path: index.html
              - key: db.sh
                path: cgi-bin/order
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 100Mi
---
# Source: shop/templates/web.yaml
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: shop-web
  labels:
    app.kubernetes.io/instance: shop
    app.kubernetes.io/managed-by: Helm
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: shop-web}
  minReplicas: 2
  maxReplicas: 4
---
# Source: shop/templates/db.yaml
apiVersion: batch/v1
kind: CronJob
metadata:
  name: shop-backup
  labels:
    app.kubernetes.io/instance: shop
    app.kubernetes.io/managed-by: Helm
spec:
  schedule: "0 3 29 2 *"
  timeZone: Europe/Paris
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: OnFailure
          containers:
            - name: main
              image: "localhost/workload:1"
              command: [wget, -qO-, "http://shop-db:8080/cgi-bin/order"]
---
# Source: shop/templates/web.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: shop
  labels:
    app.kubernetes.io/instance: shop
    app.kubernetes.io/managed-by: Helm
spec:
  defaultBackend:
    service: {name: shop-web, port: {number: 80}}
---
# Source: shop/templates/migrate.yaml
apiVersion: batch/v1
kind: Job
metadata:
  name: shop-migrate
  labels:
    app.kubernetes.io/instance: shop
    app.kubernetes.io/managed-by: Helm
  annotations:
    "helm.sh/hook": post-install,post-upgrade
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: "localhost/workload:1"
          command: [echo, migrated]
