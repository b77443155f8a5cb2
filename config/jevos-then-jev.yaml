# System One questions go to a local jevos first, and to TypeSafe's Jev when jevos is not sure.
#
#   cascadegate serve --config config/jevos-then-jev.yaml
#   TypeSafeClient(base_url="http://127.0.0.1:8400")

backends:
  jevos:
    api: systemone
    url: http://127.0.0.1:8017
    timeout: 2 # The SDK gives up after 10 s, and Jev needs its share of them.
  jev:
    api: systemone
    url: https://api.typesafe.ai
    needs_key: true # Each caller's own key is passed on. To use one key for all, add:
    # api_key_env: TYPESAFE_API_KEY
    price: { input: 0.042 } # USD per million tokens

routes:
  triage:
    api: systemone
    models: ["jev-*"]
    ladder: [jevos, jev]
    gate:
      # Each question earns its own bar from comparisons with Jev. Until it has, Jev answers.
      max_error: 0.02
      # Small models are confidently wrong about these.
      skip_local: [arithmetic, dates]
      questions:
        # A fixed bar serves at once. Get one from your own cases with `cascadegate calibrate`.
        # A wrong yes pays out money here, so yes needs more than no does.
        refund: { band: [0.1, 0.95] }
        total: { skip_local: true }
