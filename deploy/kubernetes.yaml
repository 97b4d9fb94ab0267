# Set the image and the brokers, and then:
#
#   kubectl create secret generic demo-http --from-literal=token="$(openssl rand -hex 32)"
#   kubectl apply --filename deploy/kubernetes.yaml
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: demo
spec:
  replicas: 3
  serviceName: demo-peers
  # Pods start together, so that the first does not restore every task alone. Updates still take one at a time.
  podManagementPolicy: Parallel
  # A restarted pod has a new address, and the cluster's DNS may give the old one for 30 s. Until its peers can reach
  # it, they must not lose another.
  minReadySeconds: 30
  persistentVolumeClaimRetentionPolicy:
    whenScaled: Delete
    whenDeleted: Retain
  selector:
    matchLabels:
      app.kubernetes.io/name: demo
  template:
    metadata:
      labels:
        app.kubernetes.io/name: demo
    spec:
      # 5 s before SIGTERM, 30 s to close, and 10 s to spare.
      terminationGracePeriodSeconds: 45
      # Otherwise a Service whose name begins with `vltava-` would put VLTAVA_ variables among the settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      # A standby is of no use on its task's node.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: demo
      containers:
        - name: application
          image: vltava-demo:0.1.0
          env:
            - name: POD
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: VLTAVA_APPLICATION_ID
              value: demo
            - name: VLTAVA_BOOTSTRAP_SERVERS
              value: kafka:9092
            - name: VLTAVA_GROUP_INSTANCE_ID
              value: $(POD)
            # Longer than a restart, with the image's pull and the volume's move. It is also how long the tasks of a
            # pod that is lost, or scaled away, wait before their standbys take over.
            - name: VLTAVA_SESSION_TIMEOUT_MS
              value: "90000"
            - name: VLTAVA_NUM_STANDBY_REPLICAS
              value: "1"
            - name: VLTAVA_STATE_DIR
              value: /var/lib/vltava
            - name: VLTAVA_APPLICATION_SERVER
              value: $(POD).demo-peers.$(NAMESPACE).svc:8080
            - name: VLTAVA_HTTP_LISTEN
              value: 0.0.0.0:8080
            - name: VLTAVA_HTTP_TOKEN
              valueFrom:
                secretKeyRef:
                  name: demo-http
                  key: token
          ports:
            - name: http
              containerPort: 8080
          # None of these limits a restore: /live holds throughout one.
          startupProbe:
            httpGet:
              path: /live
              port: http
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet:
              path: /live
              port: http
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /ready
              port: http
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            # Lets the Service stop sending requests before the application stops answering them.
            preStop:
              sleep:
                seconds: 5
          resources:
            requests:
              cpu: 500m
              memory: 512Mi
            # The memory budget is half of this, and 256 MiB at most unless VLTAVA_MEMORY_MAX_BYTES is set.
            limits:
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: state
              mountPath: /var/lib/vltava
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 10Gi
---
# Gives each pod the name by which its peers reach it. They ask it for rows and for its status before it is ready.
apiVersion: v1
kind: Service
metadata:
  name: demo-peers
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: demo
  ports:
    - name: http
      port: 8080
      targetPort: http
---
# For callers: any pod that is ready answers for every key.
apiVersion: v1
kind: Service
metadata:
  name: demo
spec:
  selector:
    app.kubernetes.io/name: demo
  ports:
    - name: http
      port: 8080
      targetPort: http
---
# With one standby, two pods that are down together can hold every copy of a task.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: demo
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: demo
