import re
import runpy
from pathlib import Path

import pytest

from cascadegate.backends.transport import Transport
from cascadegate.cascade.router import Router
from cascadegate.config.source import ConfigSource

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = {path.name: path.read_text() for path in sorted((ROOT / "config").glob("*.yaml"))} | {
    f"{page.name}-{index}": block
    for page in PAGES
    for index, block in enumerate(re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL))
}
CONFIGS = {name: text for name, text in EXAMPLES.items() if re.search("^routes:", text, re.MULTILINE)}


@pytest.mark.parametrize("name", CONFIGS)
async def test_every_example_config_loads(name, tmp_path, stack):
    (tmp_path / "config.yaml").write_text(CONFIGS[name])
    settings = ConfigSource(tmp_path / "config.yaml").load()
    # A user's own function or webhook key is not there to be found.
    if not re.search("python|webhook", CONFIGS[name]):
        stack.push_async_callback((transport := Transport()).close)
        assert Router(settings, transport).routes.keys() == settings.routes.keys()
    assert settings.routes


def test_the_generated_reference_is_current():
    rendered = runpy.run_path(str(ROOT / "docs" / "generate.py"))["rendered"]
    stale = [page.name for page in PAGES if rendered(page.read_text()) != page.read_text()]
    assert not stale, "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall("^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]
