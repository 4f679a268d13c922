# litellm --config litellm.yaml. The base URL is http://HOST:4000/locum/research/v1, with a LiteLLM key.
# LiteLLM's own Assistants routes cannot submit tool outputs or read a run, so this uses its passthrough.
model_list: []

general_settings:
  master_key: os.environ/LITELLM_MASTER_KEY
  pass_through_endpoints:
    # One entry for each project. Give it a member key of that project rather than a gateway key:
    # LiteLLM lets its clients add headers, by the prefix x-pass-.
    - path: /locum/research/v1
      target: http://127.0.0.1:8570/v1
      include_subpath: true
      auth: true
      headers:
        Authorization: Bearer os.environ/LOCUM_RESEARCH_KEY
