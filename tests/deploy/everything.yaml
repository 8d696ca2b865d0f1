# Chart values that switch every option on.
env:
  PORTICO_SIGNUP: open
  PORTICO_STARTER_CREDIT_MICROS: 5000000
config:
  channels:
    a2a: {enabled: false}
autoscaling: {enabled: true}
ingress: {enabled: true, className: traefik, tlsSecret: portico-tls, annotations: {team: agents}}
drainSeconds: 90
trustedProxies: [10.0.0.0/8, "fd00::/8"]
memoryBudget: 1073741824
ca: {configMap: company-ca, key: bundle.pem}
serviceAccountName: gateway
volumes:
  - name: triage
    projected: {sources: [{serviceAccountToken: {audience: triage, path: token}}]}
volumeMounts: [{name: triage, mountPath: /run/secrets/triage, readOnly: true}]
grpc: {enabled: true}
monitoring:
  enabled: true
  labels: {release: prometheus}
image:
  pullSecrets: [{name: registry}]
podAnnotations: {team: agents}
nodeSelector: {pool: general}
tolerations: [{key: dedicated, operator: Exists}]
