apiVersion: apps/v1
kind: Deployment
metadata: {{- include "portico.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "portico.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "portico.selector" . | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- include "portico.pod" . | nindent 6 }}
      {{- $drain := include "portico.text" .Values.drainSeconds }}
      {{- if not (regexMatch "^[0-9]+$" $drain) }}
      {{- fail "drainSeconds must be a whole number of seconds" }}
      {{- end }}
      # The drain, with the preStop sleep before it and the last handover after it.
      terminationGracePeriodSeconds: {{ add (atoi $drain) 20 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "portico.selector" . | nindent 14 }}
      containers:
        - {{- include "portico.container" . | nindent 10 }}
          env:
            - {name: PORTICO_BASE_URL, value: {{ required "baseUrl is required" .Values.baseUrl | quote }}}
            - {name: PORTICO_DRAIN, value: "{{ $drain }}s"}
            - {name: PORTICO_MEMORY_BUDGET, value: {{ include "portico.text" .Values.memoryBudget | quote }}}
            {{- $private := list "10.0.0.0/8" "172.16.0.0/12" "192.168.0.0/16" "100.64.0.0/10" "fc00::/7" }}
            {{- with .Values.trustedProxies | default (ternary $private list .Values.ingress.enabled) }}
            - {name: PORTICO_TRUSTED_PROXIES, value: {{ join "," . | quote }}}
            {{- end }}
            {{- include "portico.caEnv" . | nindent 12 }}
            {{- if .Values.config }}
            - {name: PORTICO_CONFIG, value: /etc/portico/config.yaml}
            {{- end }}
            {{- if .Values.grpc.enabled }}
            {{- $inCluster := printf "%s.%s.svc:50051" (include "portico.name" .) .Release.Namespace }}
            - {name: PORTICO_GRPC_LISTEN, value: "0.0.0.0:50051"}
            - {name: PORTICO_GRPC_PUBLIC_ADDRESS, value: {{ .Values.grpc.publicAddress | default $inCluster | quote }}}
            {{- end }}
            {{- range $name, $value := .Values.env }}
            - {name: {{ $name }}, value: {{ include "portico.text" $value | quote }}}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
            {{- if .Values.grpc.enabled }}
            - {name: grpc, containerPort: 50051}
            {{- end }}
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 2
            failureThreshold: 150
          # Not /ready: a replica outlasts a database outage, and a restart would lose its runs.
          livenessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 4
          lifecycle:
            # Proxies stop sending here before SIGTERM makes Portico refuse calls.
            preStop:
              sleep: {seconds: 5}
          volumeMounts:
            {{- include "portico.volumeMounts" . | nindent 12 }}
            {{- if .Values.config }}
            - {name: config, mountPath: /etc/portico, readOnly: true}
            {{- end }}
      volumes:
        {{- include "portico.volumes" . | nindent 8 }}
        {{- if .Values.config }}
        - {name: config, configMap: {name: {{ include "portico.name" . }}}}
        {{- end }}
