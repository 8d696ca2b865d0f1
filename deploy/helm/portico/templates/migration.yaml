# A migration that fails stops the upgrade before any pod is replaced.
# Upgrading from 0.1.0, it fails while an old pod is connected: scale the Deployment to 0 first (see values.yaml).
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "portico.name" . }}-migrate
  labels: {{- include "portico.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    metadata:
      labels: {{- include "portico.labels" . | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- include "portico.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - {{- include "portico.container" . | nindent 10 }}
          args: [migrate]
          env: {{- include "portico.caEnv" . | default "[]" | nindent 12 }}
          volumeMounts: {{- include "portico.volumeMounts" . | nindent 12 }}
      volumes: {{- include "portico.volumes" . | nindent 8 }}
