import re
from pathlib import Path
from typing import Any

from cascadegate.telemetry.metrics import Metrics
from tests.support.proxy import eventually

REFERENCE = (Path(__file__).parents[2] / "docs/metrics.md").read_text()


def test_the_reference_lists_every_metric_and_no_other() -> None:
    families = [one for one in Metrics().registry().collect() if one.name.startswith("cascade_")]
    names = {one.name + ("_total" if one.type == "counter" else "") for one in families}
    assert set(re.findall(r"^\| `(cascade_\w+)`", REFERENCE, re.MULTILINE)) == names


async def test_the_reference_lists_every_field_of_the_log_line(chat_proxy: Any) -> None:
    proxy = await chat_proxy()
    await proxy.chat()
    (line,) = await eventually(lambda: proxy.log)
    assert [field for field in (*line, *line["calls"][0]) if f"`{field}`" not in REFERENCE] == []
