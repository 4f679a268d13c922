{{- define "locum.name" -}}
{{ ternary .Release.Name (printf "%s-locum" .Release.Name) (contains "locum" .Release.Name) | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "locum.selector" -}}
app.kubernetes.io/name: locum
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "locum.metadata" -}}
name: {{ include "locum.name" . }}
labels:
  {{- include "locum.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}
