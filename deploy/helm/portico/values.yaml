# To upgrade from 0.1.0, first stop its pods, since the migration moves every task and refuses to run beside them:
#   kubectl scale deployment/NAME --replicas=0 && kubectl wait --for=delete pod -l app.kubernetes.io/instance=RELEASE
# With autoscaling, scale it up again after the upgrade.

image:
  # Required: where you pushed the image of deploy/Dockerfile.
  repository: ""
  # The chart's appVersion by default.
  tag: ""
  pullSecrets: []

# Required: the public URL. The ingress serves its host.
baseUrl: ""

# A Secret that you make. Each key becomes a variable, and it needs PORTICO_DATABASE_URL and PORTICO_SECRET_KEY.
# For mail, add PORTICO_SMTP_URL to it, and PORTICO_MAIL_FROM to `env`.
# To take payments, add PORTICO_STRIPE_SECRET_KEY and PORTICO_STRIPE_WEBHOOK_SECRET to it.
existingSecret: portico

# Settings that are not secret, such as PORTICO_OTLP_ENDPOINT.
env: {}

# The contents of the PORTICO_CONFIG file. Running pods pick up a change.
config: {}

# PORTICO_DRAIN: the longest that a stopping pod waits for tool calls and other work that cannot move.
# The pod's grace period follows it.
drainSeconds: 1800

# PORTICO_TRUSTED_PROXIES: the networks of your ingress, whose forwarding header names the client.
# Left empty while `ingress` is on, it is every private network.
trustedProxies: []

# PORTICO_MEMORY_BUDGET: the bytes that requests and runs may hold. Keep it at half of the memory limit.
memoryBudget: 536870912

# Private CAs to trust beside the public ones, for Postgres, Valkey and HTTPS. Name a ConfigMap or a Secret.
ca:
  configMap: ""
  secret: ""
  # Its key, which holds PEM certificates.
  key: ca.crt

# A ServiceAccount that you make. Its token for the Kubernetes API is not mounted.
serviceAccountName: ""

# More files for the server and the migration, such as a backend's token_file.
volumes: []
volumeMounts: []

# Used while autoscaling is off.
replicas: 3

autoscaling:
  enabled: false
  minReplicas: 3
  # Each replica has its own connections, so mind Postgres's max_connections.
  maxReplicas: 6
  cpuPercent: 70

maxUnavailable: 1

resources:
  requests:
    cpu: 500m
    memory: 256Mi
  limits:
    memory: 1Gi

podAnnotations: {}
nodeSelector: {}
tolerations: []

ingress:
  enabled: false
  # The cluster's default class by default.
  className: ""
  # A Secret with the certificate for the host.
  tlsSecret: ""
  # For your controller. It must not buffer responses, and must allow long reads and bodies of 21 MiB.
  annotations: {}

grpc:
  # Adds port 50051 to the Service. It has no TLS, and the ingress does not route it.
  enabled: false
  # What cards tell clients, such as grpc.example.com:443. The Service's name by default.
  publicAddress: ""

# A ServiceMonitor and the rules of alerts.yaml, for the Prometheus Operator. The Secret needs PORTICO_METRICS_TOKEN.
monitoring:
  enabled: false
  # What your Prometheus selects them by.
  labels: {}
