import gc
import gzip
import json
import tracemalloc

import pytest

from cascadegate.compression import zstd
from tests.support.replies import chat_request

CHAT = "/v1/chat/completions"


@pytest.mark.parametrize(("encoding", "compress"), [("gzip", gzip.compress), ("zstd", zstd.compress)])
async def test_a_large_body_with_brackets_in_its_strings_arrives_whole(chat_proxy, flagship, encoding, compress):
    content = json.dumps(chat_request(messages=[{"role": "user", "content": '\\"' + "[" * 99 + "a" * 5_000_000}] * 2))
    headers = {"content-encoding": encoding, "content-type": "application/json", "x-cascade-start": "flagship"}
    result = await (await chat_proxy()).request("POST", CHAT, data=compress(content.encode()), headers=headers)
    assert result.status == 200
    assert flagship.last.content.decode() == content


async def test_a_refused_body_is_freed_without_the_garbage_collector(chat_proxy, stack):
    proxy, content = await chat_proxy(), zstd.compress(b'{"a":"' + b"a" * 3_000_000 + b'","b":' + b"[" * 100)
    gc.disable()
    stack.callback(gc.enable)
    tracemalloc.start()
    stack.callback(tracemalloc.stop)
    for _ in range(5):
        result = await proxy.request("POST", CHAT, data=content, headers={"content-encoding": "zstd"})
        assert result.json["error"]["code"] == "body_too_deep"
    assert tracemalloc.get_traced_memory()[0] < 6_000_000
