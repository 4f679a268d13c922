apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "locum.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "locum.selector" . | nindent 6 }}
