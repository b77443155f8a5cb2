"""Asks a running proxy for the total of each document: python extract.py [URL]"""

import json
import sys
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

DOCUMENTS = Path(__file__).with_name("documents")
INSTRUCTIONS = "Find the total to pay. Reply in JSON: quote is the exact words that state it, and total is the number."
SCHEMA = {
    "type": "object",
    "properties": {"quote": {"type": "string", "maxLength": 80}, "total": {"type": "number"}},
    "required": ["quote", "total"],
    "additionalProperties": False,
}


def request_for(document: str, model: str) -> dict[str, Any]:
    return {
        "model": model,
        "messages": [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": document}],
        "response_format": {"type": "json_schema", "json_schema": {"name": "total", "schema": SCHEMA}},
        "temperature": 0,
        "max_tokens": 60,
    }


def ask(url: str, document: str, model: str) -> tuple[str, str]:
    """The proxy's verdict, and its answer or error message."""
    body = json.dumps(request_for(document, model)).encode()
    try:
        response = urlopen(Request(f"{url}/v1/chat/completions", body, {"content-type": "application/json"}))
    except HTTPError as error:
        response = error
    with response:
        reply = json.load(response)
    verdict = [str(response.status), response.headers["x-cascade-outcome"], response.headers["x-cascade-reason"]]
    said = reply["error"]["message"] if "error" in reply else reply["choices"][0]["message"]["content"]
    return " ".join(filter(None, verdict)), " ".join(said.split())


if __name__ == "__main__":
    url = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8400"
    for path in sorted(DOCUMENTS.glob("*.txt")):
        verdict, answer = ask(url, path.read_text(), "totals")
        print(f"{path.stem}: {verdict}")
        print(f"  small alone: {ask(url, path.read_text(), 'unchecked')[1]}")
        print(f"  reply:       {answer}", flush=True)
