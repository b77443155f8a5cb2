import json
import runpy
from pathlib import Path

import pytest
import yaml

CONFIG = Path(__file__).parents[2] / "config"


@pytest.mark.slow
async def test_the_embedded_models_escalate_on_bad_quotes_and_values_and_end_in_no_answer(serve):
    example = runpy.run_path(str(CONFIG / "extraction" / "extract.py"))
    proxy = await serve(yaml.safe_load((CONFIG / "extraction.yaml").read_text()))

    async def extract(name):
        document = (example["DOCUMENTS"] / f"{name}.txt").read_text()
        return await proxy.post("/v1/chat/completions", example["request_for"](document, "totals"))

    invented, miscopied, absent = [await extract(name) for name in ("hotel", "fee", "delivery")]
    assert (invented.verdict, json.loads(invented.text)["total"]) == (("escalated", "quote"), 1275)
    assert (miscopied.verdict, json.loads(miscopied.text)["total"]) == (("escalated", "quote_value"), 10250.75)
    assert (absent.status, absent.json["error"]["code"]) == (422, "not_answered")
