# Chat, completions and responses go to Ollama first, and to OpenAI when the gate rejects the answer.
#
#   ollama pull qwen3:4b
#   cascadegate serve --config config/ollama-then-openai.yaml
#   OpenAI(base_url="http://127.0.0.1:8400/v1")

backends:
  ollama:
    api: openai
    url: http://127.0.0.1:11434/v1
    model: qwen3:4b
    context: 4096 # Ollama cuts a longer prompt and still answers 200.
    max_concurrency: 4 # More requests than this go straight to OpenAI.
  openai:
    api: openai
    url: https://api.openai.com/v1 # With no `model`, it gets the one that the caller asked for.
    needs_key: true # Each caller's own key is passed on. To use one key for all, add:
    # api_key_env: OPENAI_API_KEY
    price: { input: 2.5, output: 10 } # USD per million tokens. Put your model's here.

routes:
  assistant:
    api: chat
    ladder: [ollama, openai]
    hedge_after: 5 # Start OpenAI too if Ollama has taken this many seconds.
    gate:
      # At most 5% of answers may differ from OpenAI's. Each system prompt earns its own bar.
      max_error: 0.05
      # Right for labels, JSON and tool calls. Prose needs {extract: REGEX} or {judge: BACKEND}.
      agree: exact
