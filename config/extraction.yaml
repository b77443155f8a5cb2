# Field extraction in which every value must be backed by a quote from the document. See docs/extraction.md.
backends:
  small: {api: embedded, model: HuggingFaceTB/SmolLM2-135M-Instruct}
  large: {api: embedded, model: HuggingFaceTB/SmolLM2-360M-Instruct}
routes:
  totals:
    api: chat
    models: [totals]
    ladder: [small, large]
    gate:
      checks:
        - quotes: {path: "$.quote", value: total, number_format: "1,234.5"}
      min_score: 0                # trust the check alone
  unchecked:                      # shows what the small model says with no gate
    api: chat
    models: [unchecked]
    ladder: [small]
