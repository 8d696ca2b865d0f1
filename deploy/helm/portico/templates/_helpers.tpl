{{- define "portico.name" -}}
{{ contains "portico" .Release.Name | ternary .Release.Name (printf "%s-portico" .Release.Name) | trunc 55 | trimSuffix "-" }}
{{- end }}

{{- define "portico.labels" -}}
app.kubernetes.io/name: portico
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* It leaves out the migration's pod. */}}
{{- define "portico.selector" -}}
{{ include "portico.labels" . }}
app.kubernetes.io/component: server
{{- end }}

{{- define "portico.metadata" -}}
name: {{ include "portico.name" . }}
labels: {{- include "portico.labels" . | nindent 2 }}
{{- end }}

{{- define "portico.pod" -}}
{{- with .Values.serviceAccountName -}}
serviceAccountName: {{ quote . }}
{{ end -}}
automountServiceAccountToken: false
# Kubernetes would add variables that begin with PORTICO_.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
{{- end }}

{{- define "portico.container" -}}
name: portico
image: "{{ required "image.repository is required" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
envFrom:
  - secretRef: {name: {{ required "existingSecret is required" .Values.existingSecret | quote }}}
resources: {{ toJson .Values.resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* The next three are list items that the server and the migration share. */}}
{{- define "portico.caEnv" -}}
{{- if or .Values.ca.configMap .Values.ca.secret }}
- {name: PGSSLROOTCERT, value: /etc/portico-ca/ca.crt}
- {name: SSL_CERT_DIR, value: "/etc/ssl/certs:/etc/portico-ca"}
{{- end }}
{{- end }}

{{- define "portico.volumeMounts" -}}
- {name: tmp, mountPath: /tmp}
{{- if or .Values.ca.configMap .Values.ca.secret }}
- {name: ca, mountPath: /etc/portico-ca, readOnly: true}
{{- end }}
{{- range .Values.volumeMounts }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{- define "portico.volumes" -}}
- {name: tmp, emptyDir: {}}
{{- with .Values.ca }}
{{- $items := list (dict "key" .key "path" "ca.crt") | toJson }}
{{- if and .configMap .secret }}
{{- fail "set ca.configMap or ca.secret, not both" }}
{{- else if .configMap }}
- {name: ca, configMap: {name: {{ quote .configMap }}, items: {{ $items }}}}
{{- else if .secret }}
- {name: ca, secret: {secretName: {{ quote .secret }}, items: {{ $items }}}}
{{- end }}
{{- end }}
{{- range .Values.volumes }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* Helm reads a number as a float, and would print 5000000 as 5e+06. */}}
{{- define "portico.text" -}}
{{ kindIs "string" . | ternary . (toJson .) }}
{{- end }}
