apiVersion: v2
name: locum
description: A self-hosted server for OpenAI's Assistants API
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
