# No key, no other server, and no network once the models are downloaded.
#
#   cascadegate pull --config config/all-local.yaml
#   cascadegate serve --config config/all-local.yaml

backends:
  encoder: { api: encoder }
  small: { api: embedded, model: HuggingFaceTB/SmolLM2-135M-Instruct }
  larger: { api: embedded, model: HuggingFaceTB/SmolLM2-360M-Instruct }

routes:
  chat:
    api: chat
    ladder: [small, larger]
    gate:
      min_score: 0.5 # No token of the small model's answer may be less probable than this.
    cache: { ttl: 300 }
  questions:
    api: systemone
    ladder: [encoder, larger] # A chat model answers questions too, through its logprobs.
    deadline: 120 # On a CPU that takes seconds for each question. Raise the SDK's timeout to match.
    gate:
      band: [0.2, 0.8]
      min_confidence: 0.6
