# The proxy's config in compose.yaml. It holds no key: each caller's own goes to OpenAI.
backends:
  ollama:
    api: openai
    url: http://ollama:11434/v1
    model: qwen3:4b-instruct
    context: 4096
    max_concurrency: 4
  openai:
    api: openai
    url: https://api.openai.com/v1
    needs_key: true
    price: {input: 2.5, output: 10} # USD per million tokens. Set your model's.
routes:
  chat:
    api: chat
    ladder: [ollama, openai]
    gate: {max_error: 0.02}
