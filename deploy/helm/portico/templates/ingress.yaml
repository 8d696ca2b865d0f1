{{- if .Values.ingress.enabled }}
{{- $url := urlParse .Values.baseUrl }}
{{- if trimAll "/" $url.path }}
{{- fail "the ingress does not strip a path: take the path out of baseUrl, or bring your own ingress" }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "portico.metadata" . | nindent 2 }}
  annotations: {{- toYaml .Values.ingress.annotations | nindent 4 }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecret }}
  tls:
    - {hosts: [{{ $url.hostname | quote }}], secretName: {{ quote . }}}
  {{- end }}
  rules:
    - host: {{ $url.hostname | quote }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "portico.name" . }}, port: {name: http}}
{{- end }}
