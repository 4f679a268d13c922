{{- $secret := required "Set `secret` to the name of a Secret with Locum's keys and database URL." .Values.secret }}
{{- if not (or .Values.env.LOCUM_MODEL_URL .Values.config) }}
{{- fail "Set `env.LOCUM_MODEL_URL` or `config`. Without a back end, every pod would fetch the starter model." }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "locum.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  selector:
    matchLabels:
      {{- include "locum.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "locum.selector" . | nindent 8 }}
      annotations:
        checksum/config: {{ sha256sum .Values.config | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      terminationGracePeriodSeconds: {{ add .Values.draining.delaySeconds .Values.draining.seconds 15 }}
      automountServiceAccountToken: false
      # They would be variables that begin with LOCUM_.
      enableServiceLinks: false
      {{- if .Values.sandbox }}
      hostUsers: false
      {{- end }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "locum.selector" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
      containers:
        - name: locum
          image: "{{ required "Set `image.repository` to where you pushed Locum's image." .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          args: [serve, --host, 0.0.0.0, --workers, {{ .Values.workers | quote }}]
          ports:
            - name: http
              containerPort: 8570
          envFrom:
            - secretRef:
                name: {{ $secret | quote }}
          env:
            {{- /* By name too, so that a pod that lacks one does not start with a database or a key of its own. */}}
            {{- range list "LOCUM_DATABASE_URL" "LOCUM_API_KEY" "LOCUM_SECRET_KEY" }}
            - name: {{ . }}
              valueFrom:
                secretKeyRef:
                  name: {{ $secret | quote }}
                  key: {{ . }}
            {{- end }}
            - name: LOCUM_DRAIN_SECONDS
              value: {{ .Values.draining.seconds | quote }}
            {{- if .Values.config }}
            - name: LOCUM_CONFIG
              value: /etc/locum/locum.toml
            {{- end }}
            {{- range $name, $value := .Values.env }}
            - name: {{ $name | quote }}
              {{- /* Helm reads every number as a float, and would write a million as 1e+06. */}}
              value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop:
              exec:
                command: [sleep, {{ .Values.draining.delaySeconds | quote }}]
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
            {{- if .Values.sandbox }}
            procMount: Unmasked
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
            {{- else }}
            seccompProfile: {type: RuntimeDefault}
            {{- end }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/locum}
            - {name: cache, mountPath: /var/cache/locum}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.config }}
            - {name: config, mountPath: /etc/locum, readOnly: true}
            {{- end }}
      volumes:
        - {name: data, emptyDir: {}}
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        {{- if .Values.config }}
        - name: config
          configMap:
            name: {{ include "locum.name" . }}
        {{- end }}
