{{- if .Values.serviceMonitor.secret }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "locum.metadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "locum.selector" . | nindent 6 }}
  endpoints:
    - port: http
      authorization:
        credentials:
          name: {{ .Values.serviceMonitor.secret | quote }}
          key: key
{{- end }}
