image:
  # Where you pushed the image that deploy/Dockerfile builds. Required.
  repository: ""
  # The chart's appVersion, if empty.
  tag: ""
  pullSecrets: []

# The name of a Secret with LOCUM_DATABASE_URL, LOCUM_API_KEY and LOCUM_SECRET_KEY. Its other entries,
# such as LOCUM_MODEL_API_KEY, become variables too. Required.
secret: ""

# Further variables. LOCUM_MODEL_URL is required, unless `config` names the back ends.
env: {}

# The text of a locum.toml.
config: ""

replicas: 2
# A worker uses one core.
workers: 1

draining:
  # How long a pod that is being deleted serves on, until no load balancer sends it requests.
  delaySeconds: 5
  # How long its runs may then take, before they are handed to other pods.
  seconds: 25

# Lets code_interpreter make its sandbox. See docs/deploying.md for what the nodes need.
sandbox: false

service:
  type: ClusterIP
  port: 8570

serviceMonitor:
  # The name of a Secret whose entry `key` is a Locum key with the role `metrics`. If it is set, the
  # Prometheus Operator is told to scrape each pod.
  secret: ""
  labels: {}

resources:
  requests:
    cpu: 500m
    memory: 1Gi

podAnnotations: {}
nodeSelector: {}
tolerations: []
