version: 2
distro_name: bench
apis: [file_processors, files, inference, responses, tool_runtime, vector_io, conversations]
providers:
  inference:
    - provider_id: openai
      provider_type: remote::openai
      config: {base_url: "$model_url", api_key: unused}
  vector_io:
    - provider_id: pgvector
      provider_type: remote::pgvector
      config:
        {$database, distance_metric: COSINE,
         vector_index: {type: HNSW, m: 16, ef_construction: 64, ef_search: 40},
         persistence: {namespace: "vector_io::pgvector", backend: kv_default}}
  files:
    - provider_id: files
      provider_type: inline::localfs
      config: {storage_dir: files, metadata_store: {table_name: files_metadata, backend: sql_default}}
  file_processors:
    - {provider_id: pypdf, provider_type: "inline::pypdf"}
  responses:
    - provider_id: builtin
      provider_type: inline::builtin
      config: {persistence: {responses: {table_name: responses, backend: sql_default}}}
  tool_runtime:
    - {provider_id: file-search, provider_type: "inline::file-search"}
storage:
  backends:
    kv_default: {type: kv_postgres, $database}
    sql_default: {type: sql_postgres, $database}
  stores:
    metadata: {namespace: registry, backend: kv_default}
    inference: {table_name: inference_store, backend: sql_default}
    conversations: {table_name: openai_conversations, backend: sql_default}
    prompts: {table_name: prompts, backend: sql_default}
    connectors: {table_name: connectors, backend: sql_default}
registered_resources:
  models:
    - model_id: $embedder
      provider_id: openai
      provider_model_id: $embedder
      model_type: embedding
      metadata: {embedding_dimension: $dimension}
server: {host: 127.0.0.1, port: $port}
vector_stores:
  default_provider_id: pgvector
  default_embedding_model: {provider_id: openai, model_id: $embedder}
