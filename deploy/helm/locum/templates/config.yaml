{{- if .Values.config }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "locum.metadata" . | nindent 2 }}
data:
  locum.toml: {{ .Values.config | quote }}
{{- end }}
