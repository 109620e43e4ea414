# Workers for a Kafka cluster that you already have. Set the image and the ConfigMap, and create the Secret
# named cooccur: see docs/deploy.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: cooccur
data:
  COOCCUR_BROKER: kafka:9092
  COOCCUR_TOPIC: clicks
  COOCCUR_APP: cooccur
  COOCCUR_PARTITIONS: "4"
  COOCCUR_MEMORY: 2GB
  COOCCUR_LOG_FORMAT: json
---
# For queries: any ready worker answers for the whole model.
apiVersion: v1
kind: Service
metadata:
  name: cooccur
spec:
  selector: {app.kubernetes.io/name: cooccur}
  ports:
    - {name: http, port: 6066, targetPort: http}
---
# For workers and Prometheus, which must also reach a worker that is still restoring.
apiVersion: v1
kind: Service
metadata:
  name: cooccur-peers
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: cooccur}
  ports:
    - {name: http, port: 6066, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: cooccur
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: cooccur}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: cooccur
spec:
  serviceName: cooccur-peers
  replicas: 2
  # Started one by one, the first would have to restore every partition.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: cooccur}
  template:
    metadata:
      labels: {app.kubernetes.io/name: cooccur}
    spec:
      # Else the Service named cooccur would set COOCCUR_PORT to tcp://..., which cooccur reads as --port.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: cooccur}
      initContainers:
        # Numba only uses a cache that it can write to, and the image is mounted read-only.
        - name: kernels
          image: &image cooccur:0.1.0
          command: [cp, -R, /var/cache/cooccur/., /kernels]
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: kernels, mountPath: /kernels}
      containers:
        - name: worker
          image: *image
          args:
            [worker, --state, /data, --host, 0.0.0.0, --port, "6066", --advertise, "http://$(POD_NAME).cooccur-peers:6066"]
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          envFrom:
            - configMapRef: {name: cooccur}
            - secretRef: {name: cooccur}
          ports:
            - {name: http, containerPort: 6066}
          # Ten minutes, for a node whose processor differs from the build's, and so needs its own kernels.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 300
          # It passes during a restore and while Kafka is down, as a restart would help neither.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 3Gi}
          securityContext: *confined
          volumeMounts:
            - {name: state, mountPath: /data}
            - {name: kernels, mountPath: /var/cache/cooccur}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: kernels, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
  # A disk is only a copy of what Kafka holds, and one left behind would keep users who are later forgotten.
  persistentVolumeClaimRetentionPolicy: {whenScaled: Delete, whenDeleted: Delete}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
